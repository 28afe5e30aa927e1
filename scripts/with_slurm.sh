#!/bin/bash
# Runs a command beside a one-node Slurm cluster of its own, which ends when the command does:
#
#   apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2
#   sudo scripts/with_slurm.sh .venv/bin/pytest tests/sweeps/test_slurm.py
#
# All of it runs in new namespaces, whose only network is loopback. Jobs in the partition "urgent"
# pre-empt those in "batch", the default. Nothing in /etc is read or changed by the daemons.
set -euo pipefail

if [[ $# == 0 || $EUID != 0 ]]; then
  echo "usage, as root: $0 COMMAND..." >&2
  exit 2
fi
if [[ $$ != 1 || -z ${AAI_JAX_TEST_SLURM:-} ]]; then
  # When a process namespace's first process ends, the kernel ends every other.
  AAI_JAX_TEST_SLURM=1 exec unshare --net --uts --pid --mount-proc --fork --kill-child "$0" "$@"
fi

PATH=$PATH:/usr/sbin
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, getaddrinfo takes IPv4 to be absent.

state=$(mktemp --directory)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=10
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
MessageTimeout=60
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=batch Nodes=localhost Default=YES PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
EOF

wait_for() {
  for _ in {1..120}; do
    "$@" &>/dev/null && return
    sleep 0.5
  done
  tail "$state"/*.log >&2
  echo "Slurm did not start" >&2
  exit 1
}
node_is_idle() { [[ $(sinfo --noheader --partition=batch --format=%t) == idle ]]; }

mungekey --create --keyfile="$state/munge.key"
munged --foreground --socket="$state/munge.socket" --key-file="$state/munge.key" \
  --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" &>"$state/munged.log" &
wait_for munge --no-input --socket="$state/munge.socket"
mkdir "$state/controller" "$state/node"
slurmctld -D &>"$state/slurmctld.log" &
slurmd -D &>"$state/slurmd.log" &
wait_for node_is_idle

"$@"
