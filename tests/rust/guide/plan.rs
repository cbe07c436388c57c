//! How the manual's commands are run. One that no table names is run in every test, on a few samples.
//!
//! A table names a command by some of its text. An entry that names none fails a test.

/// Spellings of a command of the binary, or of an example, that would build it first.
pub const ALIASES: &[(&str, &str)] = &[
    ("./dev driftwise", "driftwise"),
    ("./dev run", "driftwise run"),
    ("./dev demo", "driftwise serve --site site"),
    ("./dev site", "driftwise site"),
    ("./dev bench speed", "driftwise speed"),
    ("cargo run --release --example ", "$EXAMPLES/"),
];

/// These are not run, for the reason given. Their flags are checked against the help.
pub const NEVER_RUN: &[(&str, &str)] = &[
    ("./dev test", "it is what runs this test"),
    ("./dev release", "it builds the project"),
    ("./dev wheel", "it builds the project"),
    ("pip install", "it builds the project; install.sh tests it"),
    ("./dev gpu-kit", "it builds the project"),
    ("gpu_kit.py", "it needs a hardware GPU"),
    ("./dev study", "it builds the project, and runs for hours"),
    ("cargo install", "it builds the project"),
    ("--slurm", "it needs a cluster; slurm.rs tests it on one node"),
    ("speed --device gpu", "it needs a hardware GPU"),
];

/// These run only with `DRIFTWISE_DATA`.
pub const NEED_DATA: &[&str] = &[
    "cifar10",
    "civilcomments",
    "panx",
    "udpos",
    "xquad",
    "--scale small",
    "bench thrift",
    "bench natural",
    "bench uitta-length",
];

/// These load large models or make many runs, so they wait for `./dev test --full`.
pub const SLOW: &[&str] = &[
    "panx",
    "udpos",
    "xquad",
    "all:2",
    "--scale small",
    "bench thrift",
    "bench natural",
    "./noisy ",
    "train full",
    "bench speed",
    "bench uitta-length",
    "./dev site",
    "doctor --device gpu",
];

/// The `--limit` that a command of each kind gets, in place of any that it has.
pub const LIMITS: &[(&str, usize)] = &[
    ("driftwise run", 4),
    ("driftwise compare", 40),
    ("driftwise bench", 2),
    ("driftwise corrupt", 4),
    ("driftwise train full", 8),
    ("driftwise train adapter", 8),
];

/// Further changes, each of which makes a command smaller, or keeps it to the test's folder and to loopback.
pub const CUTS: &[(&str, &str)] = &[
    ("--host 0.0.0.0", "--host 127.0.0.1"),
    ("~/", "home/"),
    ("--validation val", "--validation val --validation-limit 8 --epochs 1"),
    ("FacebookAI/xlm-roberta-large", "tiny-tagger"),
    ("--comments civilcomments", "--comments civilcomments --work tent-distilbert --repeats 1 --batches 1"),
    ("--out public", "--out public --round-trips 0"),
    ("driftwise serve    #", "driftwise serve --site site #"),
];
