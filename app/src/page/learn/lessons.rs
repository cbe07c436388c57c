//! The lessons. `tests/browser/lessons.test.mjs` runs each one and checks that its claim holds.

use super::trace::Score;
use crate::diagram::Part;

pub struct Lesson {
    pub title: &'static str,
    pub introduction: &'static [&'static str],
    /// The words that first appear here, each with its meaning.
    pub terms: &'static [(&'static str, &'static str)],
    /// The parts of the model that it is about. With none, it has no diagram.
    pub parts: &'static [Part],
    pub question: &'static str,
    pub options: &'static [&'static str],
    pub data: &'static str,
    pub items: usize,
    pub batch: usize,
    pub arms: &'static [Arm],
    /// The chart has a line for each of these in each arm.
    pub scores: &'static [Score],
    pub findings: &'static [Finding],
    /// Which option the findings bear out, from each one's size in points.
    pub outcome: fn(&[f64]) -> usize,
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
    pub settings: &'static [&'static str],
    pub user: &'static str,
}

/// How far the line of one arm ends above that of another, and the words that follow its size.
pub struct Finding {
    pub arms: [usize; 2],
    pub score: Score,
    pub text: &'static str,
}

const fn arm(
    label: &'static str,
    style: &'static str,
    shift: &'static str,
    method: &'static str,
    settings: &'static [&'static str],
) -> Arm {
    Arm { label, style, shift, method, settings, user: "simulated" }
}

const fn finding(one: usize, other: usize, text: &'static str) -> Finding {
    Finding { arms: [one, other], score: Score::Accuracy, text }
}

/// Which of the bands between rising `bounds` a value is in.
fn band(value: f64, bounds: &[f64]) -> usize {
    bounds.partition_point(|bound| *bound <= value)
}

pub const CATALOGUE: &str = "starter-images";
const PHOTOS: &str = "foggy-photos";
const ACCURACY: &[Score] = &[Score::Accuracy];
/// Every arm that asks spends the same budget, so that none wins by asking more.
const UITTA: &str = "params=head lr=0.01 replay=256 warmup=16 budget=0.3 spend=true";

pub const LESSONS: &[Lesson] = &[
    Lesson {
        title: "Drift breaks a model",
        introduction: &[
            "This model learned to name clothes from clear snapshots. Now fog rolls in. You could still tell a shoe from a dress.",
        ],
        terms: &[
            ("Drift", "A change in the input after training: fog, typos, a new camera."),
            ("Frozen", "Left exactly as training made it. Most models in use are."),
            ("Accuracy", "The share of items that the model gets right. A point is one percent of them."),
        ],
        parts: &[],
        question: "How much accuracy does the fog cost the frozen model?",
        options: &["Under 5 points", "5 to 20 points", "Over 20 points"],
        data: PHOTOS,
        items: 160,
        batch: 16,
        arms: &[
            arm("clear", "method-source dashed", "clean", "source", &[]),
            arm("in fog", "method-source", "fog:5", "source", &[]),
        ],
        scores: ACCURACY,
        findings: &[finding(1, 0, "from the fog")],
        outcome: |found| band(-found[0], &[5.0, 20.0]),
        claim: 2,
        moral: "A model knows only inputs like those it was trained on. When they drift, nothing crashes and no warning shows. It just starts being wrong.",
    },
    Lesson {
        title: "Batch statistics and entropy",
        introduction: &[
            "Fog makes every photo paler and flatter, so the numbers inside the model shift too. Its BatchNorm layers still expect those of clear photos.",
            "Two repairs need no labels. Norm has each BatchNorm measure the current batch, in place of what it stored in training. Tent does that too, and then nudges the model toward lower entropy.",
        ],
        terms: &[
            ("Batch", "The items that the model takes in at one time. Here it is 32 photos."),
            (
                "BatchNorm",
                "A step in each layer that brings its numbers to a standard size. It subtracts their average and divides by their spread. Those two are its statistics.",
            ),
            (
                "Entropy",
                "How undecided a prediction is. It is low when one class gets nearly all of the chance.",
            ),
        ],
        parts: &[Part::Batch, Part::BatchNorm],
        question: "In the same fog, which wins back more?",
        options: &["Tent's extra confidence", "The batch statistics"],
        data: PHOTOS,
        items: 160,
        batch: 32,
        arms: &[
            arm("frozen", "method-source", "fog:5", "source", &[]),
            arm("Norm", "method-norm", "fog:5", "norm", &[]),
            arm("Tent", "method-tent dashed", "fog:5", "tent", &[]),
        ],
        scores: ACCURACY,
        findings: &[
            finding(1, 0, "from the batch statistics"),
            finding(2, 1, "more from lowering the entropy"),
        ],
        outcome: |found| usize::from(found[0] > found[1]),
        claim: 1,
        moral: "The batch's own statistics undo much of the fog with no learning at all. So compare any clever method with Norm first.",
    },
    Lesson {
        title: "Self-training collapses",
        introduction: &[
            "Tent learns from its own guesses. If a little of that helps, more should help more. Here it runs twice in the fog: at its usual learning rate, and at one that is 200 times as high.",
            "From here on a tiny model names small catalogue pictures of ten kinds, so that a long experiment takes seconds.",
        ],
        terms: &[
            ("Weights", "The numbers that training set. They hold all that the model knows."),
            ("Learning rate", "How far one step of learning moves the weights."),
        ],
        parts: &[],
        question: "What does the fast learner do?",
        options: &["Falls far behind", "Ends about level", "Pulls ahead"],
        data: CATALOGUE,
        items: 480,
        batch: 16,
        arms: &[
            arm("Tent", "method-tent", "fog:5", "tent", &[]),
            arm("fast Tent", "method-tent dashed", "fog:5", "tent", &["lr=0.2"]),
        ],
        scores: ACCURACY,
        findings: &[finding(1, 0, "from learning fast")],
        outcome: |found| band(found[0], &[-10.0, 3.0]),
        claim: 0,
        moral: "The easiest way to be confident is to give every image the same few answers. With no labels, nothing tells the model that it is wrong, so each mistake teaches the next. The two papers are two ways out: ask a person, or hold the model steady.",
    },
    Lesson {
        title: "UiTTA: two cheap questions",
        introduction: &[
            "Now the pictures lie on their side, which no statistics can mend. UiTTA, short for online test-time adaptation by user interaction, asks a person. It trusts its confident guesses, and asks about the rest in two rounds.",
            "Round 1 is “is this right?”. After a no, round 2 is a pick among its next guesses. Here the computer answers from the true labels, both runs ask about the same share of the items, and the answers teach the head.",
        ],
        terms: &[
            (
                "Head",
                "The last layer, which turns the features into a chance for each class. It is small, so a few answers can teach it.",
            ),
            (
                "Gate",
                "The confidence under which UiTTA asks. It learns this at the start, from the guesses that got a yes.",
            ),
            ("K", "How many classes are on offer over both rounds. With K = 1 there is no round 2."),
        ],
        parts: &[Part::Head],
        question: "How much is the second question worth?",
        options: &["Under 5 points", "5 points or more"],
        data: CATALOGUE,
        items: 480,
        batch: 16,
        arms: &[
            arm("Norm", "method-norm", "rotate:5", "norm", &[]),
            arm("K = 1", "method-uitta dashed", "rotate:5", "uitta", &[UITTA, "k=1"]),
            arm("K = 5", "method-uitta", "rotate:5", "uitta", &[UITTA, "k=5"]),
        ],
        scores: ACCURACY,
        findings: &[finding(1, 0, "from round 1 alone"), finding(2, 1, "more from round 2")],
        outcome: |found| band(found[1], &[5.0]),
        claim: 1,
        moral: "A yes only confirms what the model already gets right, and UiTTA throws a bare no away. Round 2 is where it learns something new, and picking from a short list is still far less work than writing a label.",
    },
    Lesson {
        title: "STAF: three parts, no labels",
        introduction: &[
            "STAF, the Stable Test-time Adaptation Framework, sets out to stop the collapse of lesson 3 with nobody to ask. Its paper is about text with typos and scanner errors, and its three parts work on pictures too.",
            "Here they are switched on one by one, in the fog, at 30 times the usual learning rate. The first run has none of them, and lowers the entropy as Tent does.",
        ],
        terms: &[
            (
                "MPC",
                "Multi-stream Perturbation Consistency. It blanks some features at random, which is called dropout, and teaches the model to predict the same without them. This takes the place of lowering the entropy.",
            ),
            (
                "DPR",
                "Dynamic Parameters Restoration. After each step, some weights, chosen at random, snap back to their trained values. The more the step changed the predictions, the more of them do.",
            ),
            (
                "RMC",
                "Reliable Memory-based Corrector. It remembers recent items with their most confident predictions, and lets the most similar ones vote on each new item.",
            ),
        ],
        parts: &[Part::Features, Part::Prediction],
        question: "Which part adds the most?",
        options: &["Consistency (MPC)", "Restoring weights (DPR)", "The memory (RMC)"],
        data: CATALOGUE,
        items: 640,
        batch: 16,
        arms: &[
            arm("entropy", "method-tent", "fog:5", "staf", &["lr=0.03 mpc=off dpr=off rmc=off"]),
            arm("MPC", "method-pl dashed", "fog:5", "staf", &["lr=0.03 dpr=off rmc=off"]),
            arm("+ DPR", "method-staf dashed", "fog:5", "staf", &["lr=0.03 rmc=off"]),
            arm("+ RMC", "method-staf", "fog:5", "staf", &["lr=0.03"]),
        ],
        scores: ACCURACY,
        findings: &[
            finding(1, 0, "from MPC in place of entropy"),
            finding(2, 1, "from adding DPR"),
            finding(3, 2, "from adding RMC"),
        ],
        outcome: |found| (0..found.len()).max_by(|a, b| found[*a].total_cmp(&found[*b])).unwrap_or(0),
        claim: 1,
        moral: "Restoring weights bounds how far the model can wander. A part need not help on every stream: one with a minus sign above lowered the score here, though the paper finds a small gain from each on its text. STAF buys stability, not new knowledge.",
    },
    Lesson {
        title: "Wrong answers",
        introduction: &[
            "People get tired. A careless answer here is either a random pick from the list or a “none of these”. The pictures lie on their side again, and UiTTA believes whatever it is told.",
            "Every run that asks gets the same number of questions, so only the quality of the answers differs.",
        ],
        terms: &[],
        parts: &[],
        question: "With one answer in five careless, how much of the gain from answers is left?",
        options: &["None", "Less than half", "Half or more"],
        data: CATALOGUE,
        items: 480,
        batch: 16,
        arms: &[
            arm("Norm", "method-norm", "rotate:5", "norm", &[]),
            arm("careful", "method-uitta", "rotate:5", "uitta", &[UITTA, "k=10"]),
            Arm {
                user: "noisy:0.2",
                ..arm("20% careless", "method-uitta dashed", "rotate:5", "uitta", &[UITTA, "k=10"])
            },
            Arm {
                user: "noisy:1",
                ..arm("all careless", "method-pl dashed", "rotate:5", "uitta", &[UITTA, "k=10"])
            },
        ],
        scores: ACCURACY,
        findings: &[
            finding(1, 0, "from careful answers"),
            finding(2, 0, "with one in five careless"),
            finding(3, 0, "with every answer careless"),
        ],
        outcome: |found| band(found[1] / found[0].max(1.0), &[0.05, 0.5]),
        claim: 2,
        moral: "Careless answers point in all directions and partly cancel, while true ones agree with each other. So a model can learn from an imperfect teacher, as long as most answers are true.",
    },
    Lesson {
        title: "Why accuracy lies",
        introduction: &[
            "A language model, which is a download of about 70 MB, looks for toxic comments. About one in five here is toxic. Then every longer word gets typos. No comment is shown.",
        ],
        terms: &[(
            "Balanced accuracy",
            "The accuracy on each class, averaged. A model that always says “not toxic” gets 50%, however rare toxic comments are.",
        )],
        parts: &[],
        question: "Which score do the typos hurt more?",
        options: &["Accuracy", "Both alike", "Balanced accuracy"],
        data: "starter-comments",
        items: 96,
        batch: 8,
        arms: &[
            arm("clean", "method-norm", "clean", "source", &[]),
            arm("typos", "method-tent", "keyboard:5", "source", &[]),
        ],
        scores: &[Score::Accuracy, Score::Balanced],
        findings: &[
            finding(1, 0, "of accuracy from the typos"),
            Finding { score: Score::Balanced, ..finding(1, 0, "of balanced accuracy") },
        ],
        outcome: |found| band(found[0] - found[1], &[-5.0, 5.0]),
        claim: 2,
        moral: "The model stops recognising insults and calls nearly everything harmless. Most comments are, so accuracy still looks decent. Balanced accuracy shows how close to guessing the model is.",
    },
];
