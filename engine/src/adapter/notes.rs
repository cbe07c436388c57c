//! What a reader should know about how the model has adapted.

use super::Adapter;

const SMALL_BATCH: usize = 8;

impl Adapter {
    /// Returns sentences on the model, on risky settings, and on what has gone wrong so far.
    pub fn notes(&self) -> Vec<String> {
        self.model().notes().iter().cloned().chain(self.method_notes(self.collapse_note())).collect()
    }

    /// A session tells a collapse from a stream of one class by its labels, so it brings its own note on that.
    pub(crate) fn method_notes(&self, collapse: Option<String>) -> impl Iterator<Item = String> {
        let (shared, cost) = (self.adapted.shared(), self.cost());
        let has_small_batch = shared.stored_stats == Some(0.0)
            && self.model().has_batch_norm()
            && self.usual_batch() < SMALL_BATCH;
        let (layers, skipped) = (self.model().network.layers(), cost.skipped_steps);
        let layer = shared.cut_layer.unwrap_or(0).min(layers);
        let notes = [
            has_small_batch.then(|| {
                "BatchNorm uses only the statistics of a very small batch; try --set stored_stats=0.9."
                    .to_owned()
            }),
            self.adapted.traits().note,
            collapse,
            cost.kept_decisions.map(|kept| {
                let share = 100.0 * kept as f64 / self.counts.decisions.max(1) as f64;
                format!("Its filter let {share:.1}% of the decisions through. Resets: {}.", cost.resets)
            }),
            shared.cut.filter(|chance| *chance > 0.0).map(|chance| {
                format!(
                    "{} of {} backward passes were cut above layer {layer} of {layers}. \
                     By the paper's q = p·N/L, that saves {:.0}% of the backward work.",
                    cost.cut_passes,
                    cost.backward_passes,
                    100.0 * chance * layer as f32 / layers as f32
                )
            }),
            (skipped > 0)
                .then(|| format!("{skipped} steps were skipped, as their loss or gradient was not finite.")),
        ];
        notes.into_iter().flatten()
    }

    pub(super) fn collapse_note(&self) -> Option<String> {
        let class = &self.model().classes()[self.collapse.class(false)?];
        Some(format!("The predictions collapsed to one class, “{class}”."))
    }
}
