"""Lets Triton's interpreter run teams, whose programs wait for each other: one thread for each program."""

import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

from triton.runtime import interpreter


def run_programs_in_threads(monkeypatch):
    own = threading.local()
    builder = interpreter.interpreter_builder
    monkeypatch.setattr(type(builder), "grid_idx", property(lambda _: own.index), raising=False)

    def launch(self, *args, **_options):
        args, _ = self._init_args_hst(args, {})
        args = inspect.getcallargs(self.fn, *args)
        args = {k: v if k in self.constexprs else interpreter._implicit_cvt(v) for k, v in args.items()}

        def program(index):
            own.index = (index, 0, 0)
            self.fn(**args)

        patches = interpreter._patch_lang(self.fn)
        try:
            with ThreadPoolExecutor(self.grid[0]) as pool:
                list(pool.map(program, range(self.grid[0])))
        finally:
            patches.restore()

    monkeypatch.setattr(interpreter.GridExecutor, "__call__", launch)
