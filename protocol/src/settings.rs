//! The settings that methods share, and the one function that gives any method's defaults.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{MethodInfo, Modality, Settings, Task};

/// The name of the method that leaves the model frozen.
pub const SOURCE: &str = "source";

/// The settings that the adapter reads for any method. A method lacks those that are `None`.
/// Each field's comment is its help.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct SharedSettings {
    /// Which weights adapt.
    pub params: Option<Params>,
    /// The learning rate.
    #[serde(rename = "lr")]
    #[schemars(range(min = 0, max = 10))]
    pub learning_rate: Option<f32>,
    /// Adam, or SGD with momentum 0.9.
    pub optimizer: Option<Optimizer>,
    /// The share of BatchNorm's stored statistics that is blended into the batch's; raise it for small batches.
    #[schemars(range(min = 0, max = 1))]
    pub stored_stats: Option<f32>,
    /// The most that it may ask about, as a share of the decisions so far.
    #[schemars(range(min = 0, max = 1))]
    pub budget: Option<f64>,
    /// With params=all, lr shrinks for a model whose kernels have a root mean square under this.
    #[schemars(range(min = 0, max = 10))]
    pub kernel_rms: Option<f32>,
    /// Fast UiTTA: the chance that a backward pass is cut (p); 1 freezes the lower layers.
    #[schemars(range(min = 0, max = 1))]
    pub cut: Option<f32>,
    /// The highest layer that a cut leaves out (N); 0 is the embeddings.
    #[schemars(range(min = 0, max = 48))]
    pub cut_layer: Option<usize>,
    /// The share of the budget, or without one of all items, for random audits against the frozen model.
    #[schemars(range(min = 0, max = 1))]
    pub guard: Option<f64>,
}

impl SharedSettings {
    /// Returns the usual settings of a method that takes optimiser steps.
    pub fn learning(modality: Modality) -> Self {
        Self {
            params: Some(Params::Norm),
            learning_rate: Some(modality.pick(1e-3, 1e-5)),
            optimizer: Some(Optimizer::Adam),
            stored_stats: modality.pick(Some(0.0), None),
            guard: Some(0.0),
            ..Self::default()
        }
    }

    /// Reads them from a method's resolved settings.
    pub fn of(settings: &Settings) -> Self {
        serde_json::from_value(settings.clone().into_iter().collect()).unwrap_or_default()
    }

    pub fn is_guarded(self) -> bool {
        self.guard.is_some_and(|share| share > 0.0)
    }
}

/// Which weights adapt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Params {
    /// Every norm layer's scale and shift.
    Norm,
    /// The norm layers below a ResNet's fourth stage.
    LowerNorm,
    /// Those, less a transformer's last quarter of layers and its final norm.
    EarlyNorm,
    /// The classifier on top.
    Head,
    /// What an adapter file holds: the LoRA pairs, the norm layers and the head.
    Adapter,
    /// Every weight.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Optimizer {
    /// Adam with PyTorch's defaults.
    Adam,
    /// SGD with momentum 0.9.
    Sgd,
    /// SGD with Nesterov's momentum 0.9.
    Nesterov,
}

/// Everything that a method's defaults depend on.
#[derive(Clone, Copy)]
pub struct Context {
    pub modality: Modality,
    pub task: Task,
    /// The size and kind of an image model, where they are known.
    pub images: Option<ImageModel>,
    pub audience: Audience,
    /// The batch size, where the user chose one.
    pub batch: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageModel {
    pub is_large: bool,
    pub is_grey: bool,
    pub classes: usize,
    pub has_batch_norm: bool,
}

/// Who drives an adapter and answers its queries.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// A benchmark answers from its labels.
    Simulated,
    /// There are no labels and no person.
    Nobody,
    Person,
    /// A program sends batches of any size, and people answer when they like.
    Service,
    /// A visitor gives a few dozen answers on small batches.
    Page,
    /// The same visitor has brought files, which may be very few.
    PageWithOwnFiles,
    /// Many students answer at once.
    Classroom,
}

/// A context in which a method's preset of this name applies by itself. Where several apply, the later ones win.
pub struct Case {
    pub name: &'static str,
    pub description: &'static str,
    applies: fn(&Context) -> bool,
}

macro_rules! cases {
    ($($case:ident: $name:literal, $description:literal, $applies:expr;)*) => {
        impl Case {
            $(pub const $case: Self = Self { name: $name, description: $description, applies: $applies };)*
            const ALL: &[Self] = &[$(Self::$case),*];
        }
    };
}

cases! {
    GREY: "grey", "small grey images", |context| context.has(|model| !model.is_large && model.classes < 100 && model.is_grey);
    CIFAR100: "cifar100", "small images in 100 classes or more", |context| context.has(|model| !model.is_large && model.classes >= 100);
    IMAGENET: "imagenet", "large images", |context| context.has(|model| model.is_large);
    VIT: "vit", "vision transformers", |context| context.has(|model| !model.has_batch_norm);
    TAGGING: "tagging", "tagging", |context| context.task == Task::Tagging && !context.is_page();
    ANSWERING: "answering", "question answering", |context| context.task == Task::Answering && !context.is_page();
    PERSON: "person", "a person's answers", |context| matches!(context.audience, Audience::Person | Audience::Service);
    NOBODY: "nobody", "data with no labels and no person", |context| context.audience == Audience::Nobody;
    PAGE_IMAGES: "page-images", "images on the page", |context| context.is_page() && context.modality == Modality::Image;
    PAGE_TEXT: "page-text", "text on the page", |context| context.is_page() && context.modality == Modality::Text;
    PAGE_TAGGING: "page-tagging", "tagging on the page", |context| context.is_page() && context.task == Task::Tagging;
    PAGE_ANSWERING: "page-answering", "questions on the page", |context| context.is_page() && context.task == Task::Answering;
}

impl Context {
    fn has(&self, property: fn(ImageModel) -> bool) -> bool {
        self.images.is_some_and(property)
    }

    fn is_page(&self) -> bool {
        matches!(self.audience, Audience::Page | Audience::PageWithOwnFiles | Audience::Classroom)
    }
}

impl MethodInfo {
    /// Returns the settings and the batch size that this method has in a context, before any override.
    pub fn defaults(&self, context: Context) -> (Settings, usize) {
        let usual = self.settings.iter().filter_map(|setting| {
            Some((setting.name.clone(), setting.default_for(context.modality)?.clone()))
        });
        let (mut settings, mut batch): (Settings, _) =
            (usual.collect(), context.modality.pick(self.image_batch, self.text_batch));
        let cases = Case::ALL.iter().filter(|case| (case.applies)(&context));
        for preset in cases.filter_map(|case| self.presets.iter().find(|preset| preset.name == case.name)) {
            settings.extend(preset.settings_at(context.batch));
            batch = preset.batch.unwrap_or(batch);
        }
        // A request or a visitor's file may be one image, which has no statistics of its own and needs no rationing.
        let changes: &[_] = match context.audience {
            Audience::Service if context.has(|model| model.has_batch_norm) => &[("stored_stats", 0.9)],
            Audience::Classroom if context.modality == Modality::Image => {
                &[("stored_stats", 0.1), ("budget", 0.25)]
            }
            Audience::Page => &[("stored_stats", 0.1)],
            Audience::PageWithOwnFiles => &[("stored_stats", 0.9), ("budget", 1.0)],
            _ => &[],
        };
        for (name, value) in changes {
            settings.entry((*name).to_owned()).and_modify(|usual| *usual = (*value).into());
        }
        (settings, if context.audience == Audience::Service { 32 } else { batch })
    }

    /// Returns the settings that a snapshot takes to other data. A budget that is 0 or the usual one stays behind,
    /// since it depends on whether anyone can answer.
    pub fn carried(&self, mut settings: Settings) -> Settings {
        let usual =
            self.settings.iter().find(|setting| setting.name == "budget").map(|budget| &budget.image_default);
        settings.retain(|name, value| name != "budget" || *value != 0.0 && Some(&*value) != usual);
        settings
    }
}
