//! Going through the database's turns: learning labels, and unlearning those that are withdrawn.

use anyhow::Result;
use driftwise_engine::Bookmark;

use super::super::database::Turn;
use super::Engine;
use crate::failure::tell;
use crate::files;
use crate::inputs::restore;

const TURNS_A_STEP: u64 = 16;

impl Engine {
    /// Updates on the latest batch and the next few turns. Returns whether there was either.
    pub(super) async fn update(&mut self, has_batch: bool) -> Result<bool> {
        let turn = self.adapter.bookmark.turn;
        let (mut last, kept) = {
            let database = self.shared.database();
            let first = database.next_turn(turn)?.unwrap_or(database.counts.answered);
            let last = database.counts.answered.min(first + TURNS_A_STEP - 1);
            (last, database.turns(turn + 1..=last))
        };
        if !has_batch && last == turn {
            return Ok(false);
        }
        let mut withdrawn = None;
        let learned = async {
            let (mut labels, mut count) = (Vec::new(), 0);
            for (own, kind) in kept? {
                count += 1;
                match kind {
                    Turn::Label(label) if !self.is_rolled_back(own) => labels.push(label),
                    // The labels after it must meet a model that is rid of the withdrawn one.
                    Turn::Withdrawal(earlier) => {
                        (last, withdrawn) = (own, Some(earlier));
                        break;
                    }
                    _ => {}
                }
            }
            self.adapter.update(labels).await?;
            anyhow::Ok(count)
        };
        let learned = learned.await;
        if let Err(error) = &learned {
            tell(&format!("warning: answers {} to {last} can't be learned from: {error}", turn + 1));
            self.adapter.update(Vec::new()).await?;
        }
        self.adapter.bookmark.turn = last;
        self.adapter.bookmark.missed += last - turn - learned.unwrap_or(0);
        // A label that was gone before this step read it was never learned.
        if let Some(earlier) = withdrawn.filter(|earlier| *earlier <= turn) {
            self.unlearn(earlier).await?;
        }
        self.report();
        Ok(true)
    }

    fn is_rolled_back(&self, turn: u64) -> bool {
        self.adapter.bookmark.rolled_back.iter().any(|turns| turns.contains(&turn))
    }

    /// If the method can't take the label of this turn back, it goes back to before it, and learns the others again.
    async fn unlearn(&mut self, turn: u64) -> Result<()> {
        let (id, is_named) = {
            let database = self.shared.database();
            (database.label_id(turn), turn > database.unnamed)
        };
        let is_gone = self.adapter.withdraw(id) && is_named;
        let now = self.adapter.bookmark.clone();
        if is_gone || self.is_rolled_back(turn) || now.turn <= now.rewound {
            return Ok(());
        }
        self.saver.finish();
        let (model, config) = (self.adapter.model().clone(), self.adapter.config().clone());
        let saved = self
            .shared
            .folder
            .checkpoint_before(turn)
            .ok()
            .flatten()
            .and_then(|path| files::read(&path).ok());
        let earlier = match restore(&model, config.clone(), &self.clean_data, saved.as_deref()).await {
            Ok(earlier) if earlier.bookmark.turn < turn => earlier,
            // The source model has learned nothing, so it will do where a checkpoint is damaged.
            _ => restore(&model, config, &self.clean_data, None).await?,
        };
        let Bookmark { turn, missed, .. } = earlier.bookmark;
        self.adapter.rewind(earlier);
        self.adapter.bookmark = Bookmark { turn, missed, rewound: now.turn, ..now };
        tell(&format!(
            "A label was withdrawn, so the model goes back {} answers and learns the others again.",
            now.turn - turn
        ));
        Ok(())
    }
}
