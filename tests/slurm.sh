#!/usr/bin/env bash
# tests/slurm.sh FOLDER runs a one-node Slurm as the current user, until standard input ends.
# It prints `ready` once jobs can be sent, with SLURM_CONF=FOLDER/slurm.conf.
# A job in the partition `urgent` pre-empts those in `usual`. The two GPUs are only names.
set -euo pipefail

folder=$1
PATH=$PATH:/usr/sbin
export SLURM_CONF=$folder/slurm.conf
host=$(hostname -s)
user=$(id -un)
port=$((20000 + $$ % 5000 * 2))
mkdir -p "$folder/state" "$folder/spool"

cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 Gres=gpu:2
PartitionName=urgent Nodes=ALL PriorityTier=2 Default=YES
PartitionName=usual Nodes=ALL PriorityTier=1
END
printf 'Name=gpu File=%s\n' /dev/zero /dev/full >"$folder/gres.conf"

# shellcheck disable=SC2046 # One process id a word.
trap 'scancel --user="$user" || true; kill $(jobs -p); wait' EXIT
mungekey --create --keyfile="$folder/munge.key"
munged --foreground --force --socket="$folder/munge.socket" --key-file="$folder/munge.key" \
  --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" >"$folder/munged.log" 2>&1 &
for _ in {1..100}; do [[ -S $folder/munge.socket ]] || sleep 0.1; done
slurmctld -D >"$folder/slurmctld.log" 2>&1 &
slurmd -D >"$folder/slurmd.log" 2>&1 &

for _ in {1..60}; do
  if [[ $(sinfo --noheader --partition=usual --format=%t 2>/dev/null) == idle ]]; then
    echo ready
    cat >/dev/null
    exit
  fi
  sleep 1
done
tail -n 20 "$folder"/*.log >&2
exit 1
