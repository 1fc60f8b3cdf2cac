from lstmbench.cli import main

main()
