#!/bin/sh
# Runs a command beside a throwaway one-node Slurm on loopback. It needs root, and Debian's slurm-wlm.
#     scripts/with_slurm.sh sinfo
set -eu
command -v slurmctld > /dev/null || { echo "with_slurm.sh: apt-get install slurm-wlm first" >&2; exit 2; }

home=$(mktemp -d)
daemons=""
stop() {
    scancel --me --signal=KILL --full 2> /dev/null || true
    for daemon in $daemons; do kill "$daemon" 2> /dev/null || true; done
    wait
    rm -rf "$home"
}
port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

chmod 755 "$home"
mkdir "$home/state" "$home/spool"
export SLURM_CONF="$home/slurm.conf"
cat > "$SLURM_CONF" << END
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$(port)
SlurmdPort=$(port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
MpiDefault=none
MailProg=/bin/true
KillWait=2
ReturnToService=2
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(nproc)
PartitionName=main Nodes=localhost Default=YES
END
trap stop EXIT
trap 'exit 130' INT TERM

mungekey --keyfile "$home/munge.key"
munged --foreground --force --key-file "$home/munge.key" --socket "$home/munge.socket" \
    --pid-file "$home/munge.pid" --seed-file "$home/munge.seed" 2> "$home/munged.log" &
daemons="$!"
slurmctld -D 2> "$home/slurmctld.log" &
daemons="$daemons $!"
slurmd -D -N localhost 2> "$home/slurmd.log" &
daemons="$daemons $!"

tries=0
until [ "$(sinfo --noheader --format %t 2> /dev/null)" = idle ]; do
    tries=$((tries + 1))
    if [ "$tries" -gt 30 ]; then tail "$home"/*.log >&2; exit 1; fi
    sleep 1
done
"$@"
