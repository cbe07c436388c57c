//! The lessons. `tests/browser/lessons.test.mjs` runs each one and checks that its claim holds.

use driftwise_protocol::Metrics;

pub struct Lesson {
    pub title: &'static str,
    pub introduction: &'static str,
    pub question: &'static str,
    pub options: &'static [&'static str],
    pub data: &'static str,
    pub items: usize,
    pub batch: usize,
    pub arms: &'static [Arm],
    /// The scores to show for each arm, as (key, name).
    pub readings: &'static [(&'static str, &'static str)],
    /// Which option the arms' scores bear out.
    pub outcome: fn(&[Metrics]) -> usize,
    /// The option that the moral is about.
    pub claim: usize,
    pub moral: &'static str,
}

/// One run of an experiment. All the arms of a lesson meet the same items.
pub struct Arm {
    pub label: &'static str,
    pub style: &'static str,
    pub shift: &'static str,
    pub method: &'static str,
    /// As `--set` takes them, with spaces between.
    pub settings: &'static str,
    pub user: &'static str,
}

const fn arm(
    label: &'static str,
    style: &'static str,
    shift: &'static str,
    method: &'static str,
    settings: &'static str,
) -> Arm {
    Arm { label, style, shift, method, settings, user: "simulated" }
}

const IMAGES: &str = "starter-images";
const ACCURACY: &[(&str, &str)] = &[("accuracy", "accuracy")];

fn points(metrics: &Metrics, key: &str) -> f64 {
    100.0 * metrics.get(key).copied().unwrap_or(0.0)
}

/// How many points of accuracy one arm has over another.
fn lead(arms: &[Metrics], one: usize, other: usize) -> f64 {
    points(&arms[one], "accuracy") - points(&arms[other], "accuracy")
}

/// Which of the bands between rising `bounds` a value is in.
fn band(value: f64, bounds: &[f64]) -> usize {
    bounds.partition_point(|bound| *bound <= value)
}

pub const LESSONS: &[Lesson] = &[
    Lesson {
        title: "Drift breaks a model",
        introduction: "This small network learned to name clothes from clear pictures, and gets about nine in ten right. Now fog rolls in. You could still tell a boot from a bag.",
        question: "How much accuracy does the fog cost the frozen model?",
        options: &["Under 10 points", "10 to 30 points", "Over 30 points"],
        data: IMAGES,
        items: 320,
        batch: 32,
        arms: &[
            arm("clean", "method-source dashed", "clean", "source", ""),
            arm("in fog", "method-source", "fog:5", "source", ""),
        ],
        readings: ACCURACY,
        outcome: |arms| band(lead(arms, 0, 1), &[10.0, 30.0]),
        claim: 2,
        moral: "A model knows only inputs like those it was trained on. When they drift, nothing crashes and no warning shows. It just starts being wrong.",
    },
    Lesson {
        title: "Batch statistics and entropy",
        introduction: "Two repairs need no labels. Norm rescales each layer by the statistics of the current batch, in place of those stored in training. Tent does that too, and also nudges the weights toward more confident, lower-entropy predictions.",
        question: "In the same fog, which wins back more?",
        options: &["Tent's extra confidence", "The batch statistics"],
        data: IMAGES,
        items: 320,
        batch: 32,
        arms: &[
            arm("frozen", "method-source", "fog:5", "source", ""),
            arm("Norm", "method-norm", "fog:5", "norm", ""),
            arm("Tent", "method-tent", "fog:5", "tent", ""),
        ],
        readings: ACCURACY,
        outcome: |arms| usize::from(lead(arms, 1, 0) > lead(arms, 2, 1)),
        claim: 1,
        moral: "Fog mostly shifts and squeezes what each layer sees, and the batch's own statistics undo that with no learning at all. Entropy adds little on a short stream. So compare any clever method with Norm first.",
    },
    Lesson {
        title: "Self-training collapses",
        introduction: "If a little confidence helps, more should help more. Here Tent runs twice in the fog: at its usual learning rate, and at one that is 200 times as high.",
        question: "What does the fast learner do?",
        options: &["Falls far behind", "Ends about level", "Pulls ahead"],
        data: IMAGES,
        items: 480,
        batch: 16,
        arms: &[
            arm("Tent", "method-tent", "fog:5", "tent", ""),
            arm("fast Tent", "method-tent dashed", "fog:5", "tent", "lr=0.2"),
        ],
        readings: ACCURACY,
        outcome: |arms| band(lead(arms, 1, 0), &[-10.0, 3.0]),
        claim: 0,
        moral: "The easiest way to be confident is to give every image the same few answers. With no labels, nothing tells the model that it is wrong, so each mistake teaches the next. At a low rate the same can happen, only later.",
    },
    Lesson {
        title: "Two cheap questions, the gate and K",
        introduction: "Now the camera is tilted, which no statistics can mend. UiTTA asks a user about guesses that are under its confidence gate. With K = 1 it asks only “is this right?”. With K = 5, a no is followed by a pick among the next four classes. A simulated user answers.",
        question: "How much is that second question worth?",
        options: &["Under 5 points", "5 points or more"],
        data: IMAGES,
        items: 480,
        batch: 16,
        arms: &[
            arm("Norm", "method-norm", "rotate:2", "norm", ""),
            arm("K = 1", "method-uitta dashed", "rotate:2", "uitta", "params=head lr=0.01 replay=256 k=1"),
            arm("K = 5", "method-uitta", "rotate:2", "uitta", "params=head lr=0.01 replay=256 k=5"),
        ],
        readings: ACCURACY,
        outcome: |arms| band(lead(arms, 2, 1), &[5.0]),
        claim: 1,
        moral: "A yes only confirms what the model already gets right, and a bare no is thrown away. Round 2 is where it learns something new. The gate keeps the cost down, by trusting the confident guesses; the bars show how many were asked about.",
    },
    Lesson {
        title: "STAF's three parts",
        introduction: "STAF sets out to stop the collapse of lesson 3, still with no labels. It swaps entropy for consistency under dropout (MPC), keeps returning random weights to their trained values (DPR), and lets similar past images vote (RMC). Here they are switched on one by one, at 30 times the usual rate, where entropy slowly slides.",
        question: "How does STAF with all three parts compare with plain entropy?",
        options: &["Worse", "About the same", "Over 5 points better"],
        data: IMAGES,
        items: 640,
        batch: 16,
        arms: &[
            arm("entropy", "method-tent", "fog:5", "staf", "lr=0.03 mpc=off dpr=off rmc=off"),
            arm("MPC", "method-pl dashed", "fog:5", "staf", "lr=0.03 dpr=off rmc=off"),
            arm("+ DPR", "method-staf dashed", "fog:5", "staf", "lr=0.03 rmc=off"),
            arm("+ RMC", "method-staf", "fog:5", "staf", "lr=0.03"),
        ],
        readings: ACCURACY,
        outcome: |arms| band(lead(arms, 3, 0), &[-5.0, 5.0]),
        claim: 2,
        moral: "The steps between the bars show what each part is worth here. Restoring weights bounds how far the model can wander. That buys stability, not new knowledge: compare the best bar with Norm's in lesson 2. A high enough rate breaks STAF too.",
    },
    Lesson {
        title: "Wrong answers",
        introduction: "People get tired. A careless answer here is either a random pick from the list or a “none of these”. The camera is tilted again, and the model believes whatever it is told.",
        question: "With one answer in five careless, how much of the gain from answers is left?",
        options: &["None", "Less than half", "Most of it"],
        data: IMAGES,
        items: 480,
        batch: 16,
        arms: &[
            arm("Norm", "method-norm", "rotate:2", "norm", ""),
            arm("careful", "method-uitta", "rotate:2", "uitta", "params=head lr=0.01 replay=256"),
            Arm {
                user: "noisy:0.2",
                ..arm(
                    "20% careless",
                    "method-uitta dashed",
                    "rotate:2",
                    "uitta",
                    "params=head lr=0.01 replay=256",
                )
            },
            Arm {
                user: "noisy:1",
                ..arm(
                    "all careless",
                    "method-pl dashed",
                    "rotate:2",
                    "uitta",
                    "params=head lr=0.01 replay=256",
                )
            },
        ],
        readings: ACCURACY,
        outcome: |arms| band(lead(arms, 2, 0) / lead(arms, 1, 0).max(1.0), &[0.05, 0.5]),
        claim: 2,
        moral: "Careless answers point in all directions and partly cancel, while true ones agree with each other. So a few do little harm. When every answer is careless, asking can be worse than not asking.",
    },
    Lesson {
        title: "Why accuracy lies",
        introduction: "A DistilBERT (a download of about 70 MB) looks for toxic comments, and about one in five here is toxic. Then every longer word gets typos. Balanced accuracy counts the two classes equally, where plain accuracy counts each comment. No comment is shown.",
        question: "Which score do the typos hurt more?",
        options: &["Accuracy", "Both alike", "Balanced accuracy"],
        data: "starter-comments",
        items: 96,
        batch: 8,
        arms: &[
            arm("clean", "method-source dashed", "clean", "source", ""),
            arm("typos", "method-source", "keyboard:5", "source", ""),
        ],
        readings: &[
            ("accuracy", "accuracy"),
            ("balanced_accuracy", "balanced accuracy"),
            ("majority_accuracy", "always “not toxic”"),
        ],
        outcome: |arms| {
            band(
                points(&arms[0], "balanced_accuracy")
                    - points(&arms[1], "balanced_accuracy")
                    - lead(arms, 0, 1),
                &[-5.0, 5.0],
            )
        },
        claim: 2,
        moral: "The model stops recognising insults and calls nearly everything harmless. Most comments are, so accuracy still looks decent, about as good as never reading them. Balanced accuracy shows that the model is close to guessing.",
    },
];
