# One session of Slurm's commands, for a real controller and for the fake.
# The caller defines `begins JOB [STEP]`, `ends JOB EXIT_CODE`, `step_ends STEP` and `settle`. For the
# real controller they wait until that has happened, and for the fake they make it happen.
show() { echo "\$ $*"; "$@" 2>&1; echo "[$?]"; }
queue() { show squeue -t all -S i -o '%i|%j|%u|%a|%P|%q|%T|%r|%D|%C|%m|%N|%l|%E|%b|%k|%f' "$@"; }
cat >job.sh <<'SCRIPT'
#!/bin/sh
[ "$1" = step ] && srun -J solve sh -c 'touch stepped; exec sleep 100' &
name=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
touch "began.$name"
until [ -s "end.$name" ]; do sleep 0.1; done
exit "$(cat "end.$name")"
SCRIPT

show scontrol ping
show sinfo
show scontrol show partition
show squeue
show scontrol show job

show sbatch -J first -A physics -N2 -w 'n[1-2]' -t 20 -o first.out job.sh step
begins 1001 solve
show sbatch --parsable -H -J held -N2 -n4 -c2 --mem=1G -t 10 --comment='two words' job.sh
show sbatch -H -J sweep --array=1-9:2%2 -w n3 job.sh
show sbatch -J after -d afterok:1001 -w n4 job.sh
show sbatch -J rescue -d afternotok:1001 -w n4 --mem-per-cpu=300 job.sh
show sbatch -J either -d 'afterok:1002?afterany:1003' --no-requeue --nice=5 job.sh
show sbatch -J later --begin=now+1hour -p debug -L solver:2 --mail-type=END job.sh
show sbatch -J long -t 90 job.sh
show sbatch -J whole --exclusive -w n5 job.sh
begins 1009
show sbatch -J whole -d singleton job.sh
show sbatch -J gpus -C big --gres=gpu:2 -w n7 --ntasks-per-node=3 job.sh
begins 1011
show sbatch -H -J wide -n 12 job.sh
show sbatch -H -J cards --gpus=3 job.sh
show sbatch -H -J parked --array=1-4 job.sh
settle
queue
show squeue -s -S i
show squeue -u root -t R -h -S i
show squeue -j 1003 -r
show squeue -j 77
show scontrol show job
show scontrol -d show job 1001
show scontrol show job 77
show scontrol show step
show scontrol show step 1001.0
show scontrol write batch_script 1002 -
show sstat -P -a -j 1001 -o JobID,NTasks,Nodelist
show sinfo
show sinfo -N -S N,P -o '%N|%P|%T|%C|%m|%f|%G|%E'
show scontrol show node n1,n5,n7
show scontrol show node n9
show scontrol show reservation
show scontrol show licenses

show scontrol update nodename=n6 state=drain reason='fan failed'
show scontrol update nodename=n5 state=drain reason=soon
show scontrol update nodename=n8 state=down reason=broken comment=ticket
show scontrol update nodename=n4 state=resume
show scontrol update nodename=n9 state=drain reason=none
show sinfo
show sinfo -R -o '%E|%u|%N'
show scontrol update 'nodename=n[5-6]' state=resume
show scontrol update partitionname=debug maxtime=30 state=drain
show sbatch -p debug job.sh
show scontrol update partitionname=debug state=up
show scontrol update partitionname=nowhere maxtime=30

show scontrol hold 1004
show scontrol uhold 1006
show scontrol update job=1002 name=renamed timelimit=15 comment=changed partition=debug
show scontrol update job=1002 partition=nowhere
show scontrol update job=1001 timelimit=+5
show scontrol update job=1001 partition=debug
show scontrol update job=1014_2 comment=second
show scontrol update job=77 comment=none
show scontrol requeue 1002
show scontrol suspend 1002
show scontrol suspend 1009
settle
queue
show scontrol resume 1009
show scontrol resume 1009
show scontrol release 1004
show scancel 1003_9
show scontrol release 1003
begins 1003_1
begins 1003_3
settle
queue
ends 1003_1 0
begins 1003_5
ends 1003_3 4
begins 1003_7

show scancel 1001.0
step_ends 1001.0
ends 1001 3
begins 1005
show scancel -v 77
show scancel -v 1001
show scancel -n whole -t PD
show scontrol requeuehold 1009
show scancel 1011 1002
show scontrol update job=1001 comment=late
settle
queue
show scontrol show job 1001
show scontrol show job 1003
show scontrol show job 1009
show scontrol show job 1011
show scancel -u root
settle
show squeue
show sinfo
# Not 1014: slurmctld 26.05 never reports the start of a held task that an update split off.
show sacct -D -P -j "$(seq -s, 1001 1013)" -o JobID,JobIDRaw,JobName,User,Account,Partition,QOS,State,ExitCode,NNodes,NTasks,NodeList,ReqTRES,AllocTRES,ReqMem,WorkDir | sort
show sshare -P -A root -u root -o Account,User,RawShares
show sh -c "scontrol show config | grep -E '^(ClusterName|DefMemPerCPU|MaxArraySize|MinJobAge|NEXT_JOB_ID|SelectType) '"
show sh -c "sdiag | grep -E '^Jobs (submitted|started)'"

# These come last, since the real controller spends a job id on most refusals.
for refused in '-p nowhere' '-c 9' --mem=9G '-w n9' '-C small' --gres=gpu:3 \
  --gres=fpga:1 '-L solver:9' '-L other' --reservation=none '-d before:1' \
  --array=0-1001 '-p debug -w n1' '-N2 -n32' '-C big -w n1'; do
  show sbatch $refused job.sh
done
show sh -c "sbatch -H -d afterok:77 job.sh | tr -d 0-9"
show sh -c "sbatch -H -c 9 job.sh | tr -d 0-9"
for large in '-N 3 -p debug' '-N 9' '-n 65' '-n 17 -p debug'; do
  show sh -c "sbatch $large job.sh | tr -d 0-9"
done
settle
show squeue -h -S i -o %r
