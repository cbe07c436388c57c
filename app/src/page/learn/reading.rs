//! The pages with no experiment: what test-time adaptation is, and the two papers side by side.

use driftwise_protocol::Manifest;
use leptos::prelude::*;

use super::experiment::Terms;
use crate::diagram::ModelDiagram;
use crate::item::Examples;

#[component]
pub fn Primer(manifest: &'static Manifest) -> impl IntoView {
    const TERMS: &[(&str, &str)] = &[
        ("Class", "One of the answers that the model can give, such as “dress”."),
        ("Label", "An item's true class, as a person would give it."),
        ("Batch", "The items that the model takes in at one time."),
        (
            "BatchNorm",
            "A step in each layer that brings its numbers to a standard size, by an average and a spread that it measured in training.",
        ),
        (
            "Features",
            "What the layers make of an item: some hundreds of numbers, which are close for items that look alike.",
        ),
        ("Head", "The last layer. It weighs the features, and gives each class a chance."),
    ];
    let story = &manifest.streams[0].story;
    view! {
        <h2>"What test-time adaptation is"</h2>
        <p>"A model is trained once, on examples with labels. Then it is put to work, which researchers call test time. The world does not stay as it was in those examples, and the model quietly gets worse."</p>
        <div class="story">
            <figure><div><Examples examples=story.trained_on.clone() label="A catalogue picture" /></div><figcaption>"Trained on"</figcaption></figure>
            <figure><div><Examples examples=story.now_sees.clone() label="A snapshot" /></div><figcaption>"Sees at test time"</figcaption></figure>
        </div>
        <p>
            "The usual cure is to collect and label new examples, and train again. " <strong>"Test-time adaptation"</strong>
            " changes the model while it works, from the very items that it is asked about. It has no training data to go back to, and few labels or none. It must answer for each item before anyone tells it the truth."
        </p>
        <h3>"What there is to change"</h3>
        <ModelDiagram manifest />
        <Terms terms=TERMS />
        <h3>"Two papers, two answers"</h3>
        <p>
            <cite>"UiTTA: Online Test-Time Adaptation by User Interaction"</cite> " has the model ask a person two cheap questions when it is unsure. "
            <cite>"STAF: Pushing the Boundaries of Test-Time Adaptation Towards Practical Noise Scenarios"</cite>
            ", whose name stands for Stable Test-time Adaptation Framework, has nobody to ask, and keeps the model from fooling itself."
        </p>
        <p>"Each lesson asks for your guess, and then settles it with an experiment on a real model in this tab."</p>
    }
}

#[component]
pub fn Papers() -> impl IntoView {
    let steps = |steps: &'static [&'static str]| view! { <ol>{steps.iter().map(|step| view! { <li>{*step}</li> }).collect_view()}</ol> };
    let check = |(question, answer): (&'static str, &'static str)| view! { <details><summary>{question}</summary><p>{answer}</p></details> };
    let checks = [
        (
            "Why does learning from your own guesses go wrong?",
            "Nothing points out a mistake, so each one is learned, and leads to more. Lesson 3 shows it.",
        ),
        (
            "Why does UiTTA have a gate?",
            "A person's time is dear, and confident guesses are mostly right. So it asks only about the others.",
        ),
        (
            "Why does UiTTA ask twice?",
            "A no says only that one class is wrong. A pick from a short list gives the right one, for little more work. Lesson 4 shows it.",
        ),
        (
            "What can UiTTA learn that STAF can't?",
            "Anything that the model is wrong about in a consistent way, such as pictures on their side. Only a person can tell it that.",
        ),
        (
            "Which part of STAF keeps the model from forgetting?",
            "DPR, which keeps sending weights back to their trained values. Lesson 5 shows it.",
        ),
    ];
    view! {
        <h2>"The two papers, in short"</h2>
        <p>"Both start from the same trouble: a model that learns from its own guesses ends up learning its own mistakes."</p>
        <h3>"UiTTA: Online Test-Time Adaptation by User Interaction"</h3>
        <p>"It brings in a little truth from outside. For each batch:"</p>
        {steps(&[
            "The model predicts, and those predictions are the ones that are scored.",
            "It trusts each guess whose confidence is over its gate, and asks about the rest.",
            "The person says yes or no. After a no, they pick from the next K − 1 guesses, or say none.",
            "The model learns from the trusted, the accepted and the picked classes, and drops the other items.",
        ])}
        <p>"Its price is a person's time, and it never asks about a mistake that it is sure of."</p>
        <h3>"STAF: Stable Test-time Adaptation Framework"</h3>
        <p>"It makes do with no labels, by being careful. For each batch:"</p>
        {steps(&[
            "MPC: the model takes a step toward predicting the same when some features are blanked.",
            "RMC: it stores each item with the more confident of two predictions, its own and the frozen model's. The most similar stored items then vote, and their vote counts for half.",
            "DPR: some weights go back to their trained values, and more of them do after a large change.",
        ])}
        <p>"Its price is three passes over each batch, and it can't learn what the model has no inkling of."</p>
        <h3>"Thrift, which runs under Play"</h3>
        <p>"Thrift is this project's own method. It asks UiTTA's two questions about its closest calls, and fits a small correction to the head. It uses new BatchNorm statistics only where the items show that they can be trusted."</p>
        <h3>"Check yourself"</h3>
        {checks.map(check)}
    }
}
