//! The methods and shifts that the page offers for a stream, and the settings that they start with.

use crate::{
    Audience, Context, Manifest, MethodChoice, MethodInfo, Modality, Params, SharedSettings, ShiftInfo,
    StreamInfo,
};

/// Returns the methods for a stream, less those whose graphs of all a text model's weights would not fit in a tab.
pub fn offered<'a>(
    manifest: &'a Manifest,
    stream: &StreamInfo,
) -> impl Iterator<Item = &'a MethodInfo> + use<'a> {
    let context = context(stream, Audience::Page);
    let fits_a_tab = move |method: &MethodInfo| {
        context.modality == Modality::Image
            || SharedSettings::of(&method.defaults(context).0).params != Some(Params::All)
    };
    manifest
        .catalog
        .methods
        .iter()
        .filter(move |method| method.runs_on(context.modality, context.task) && fits_a_tab(method))
}

/// Returns the shifts for a stream. Only the site's own texts come with translations.
pub fn shifts<'a>(
    manifest: &'a Manifest,
    stream: &StreamInfo,
    own: bool,
) -> impl Iterator<Item = &'a ShiftInfo> + use<'a> {
    let (modality, has_translations) = (stream.modality, stream.round_trips.is_some() && !own);
    manifest
        .catalog
        .shifts
        .iter()
        .filter(move |shift| shift.modality == modality && (has_translations || !shift.needs_translations))
}

/// Returns a method with the settings that it starts with on the page.
pub fn preset(manifest: &Manifest, name: &str, stream: &StreamInfo) -> MethodChoice {
    preset_for(Audience::Page, manifest, name, stream)
}

pub(super) fn preset_for(
    audience: Audience,
    manifest: &Manifest,
    name: &str,
    stream: &StreamInfo,
) -> MethodChoice {
    let settings = manifest.catalog.method(name).map(|method| method.defaults(context(stream, audience)).0);
    MethodChoice { name: name.to_owned(), settings: settings.unwrap_or_default() }
}

fn context(stream: &StreamInfo, audience: Audience) -> Context {
    Context { modality: stream.modality, task: stream.task, images: stream.images, audience, batch: None }
}
