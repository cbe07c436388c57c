//! `--slurm` against a real one-node cluster, which `tests/slurm.sh` starts.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::bench::{LONG, Workspace, wait_until};
use crate::support::{in_repository, refusal_of, stdout_of};

#[test]
fn without_slurm_the_error_says_so() {
    let workspace = Workspace::with(LONG);
    assert!(refusal_of(workspace.bench("--out out --slurm").env("PATH", "")).contains("can't start sbatch"));
}

#[test]
#[ignore = "needs Slurm's packages"]
fn a_job_array_outlives_pre_emption_and_is_followed_by_its_report() {
    let (workspace, cluster) = (Workspace::with(LONG), tempfile::tempdir().unwrap());
    let mut script = Command::new(in_repository("tests/slurm.sh"));
    let mut daemons =
        script.arg(cluster.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(daemons.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
    let conf = cluster.path().join("slurm.conf");
    let slurm =
        |program: &str, words: &[&str]| stdout_of(Command::new(program).args(words).env("SLURM_CONF", &conf));
    let submit = |words: &str| {
        let mut command =
            workspace.bench(&format!("--slurm --jobs 2 --gpus 1 --time 17 --save-every 0 {words} --out"));
        command.arg("it's out").env("SLURM_CONF", &conf);
        command
    };

    assert!(
        refusal_of(&mut submit("--partition absent")).contains("Slurm refused the job: invalid partition")
    );
    stdout_of(&mut submit("--partition usual --sbatch=--comment=mine"));
    let jobs = slurm("scontrol", &["show", "jobs", "--oneliner"]);
    let job = |name: &str| jobs.lines().find(|line| line.contains(name)).unwrap();
    for wanted in ["Partition=usual", "TimeLimit=00:17:00", "gpu:1", "Comment=mine"] {
        assert!(job("JobName=grid-runs").contains(wanted), "{jobs}");
    }
    assert!(
        job("JobName=grid-report").contains("Dependency=afterany")
            && !job("JobName=grid-report").contains("gpu:1")
    );

    workspace.await_snapshot("it's out");
    slurm("sbatch", &["--partition=urgent", "--ntasks=2", "--output=/dev/null", "--wrap=sleep 2"]);
    wait_until("an empty queue", || slurm("squeue", &["--noheader"]).is_empty());
    drop(daemons.stdin.take());
    daemons.wait().unwrap();

    let logs = String::from_utf8(workspace.files("it's out/logs", ".log").into_values().flatten().collect())
        .unwrap();
    assert!(logs.contains("PREEMPTION") && logs.contains("goes on from sample"), "{logs}");
    stdout_of(&mut workspace.bench("--out whole"));
    assert_eq!(workspace.outcomes("it's out"), workspace.outcomes("whole"));
    let report = workspace.text("it's out/report.md");
    assert!(report.contains("| UiTTA |") && !report.contains("no result"), "{report}");
}
