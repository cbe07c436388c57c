//! The table of methods: ours, and then those that other crates register.

use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use driftwise_protocol::{MethodInfo, Settings};

use super::erased::{AnyMethod, WithState};
use super::{Method, built_in};
use crate::Result;

/// Declares each method's module, and enters the method in the table.
macro_rules! methods {
    ($($module:ident::$method:ident,)*) => {
        $(mod $module;)*

        fn built_in() -> Vec<registry::Entry> {
            vec![$(registry::Entry::of::<$module::$method>()),*]
        }
    };
}
pub(super) use methods;

static ENTRIES: LazyLock<RwLock<Vec<Entry>>> = LazyLock::new(|| RwLock::new(built_in()));

#[derive(Clone)]
pub(super) struct Entry {
    pub info: Arc<MethodInfo>,
    pub needs_batch_norm: bool,
    pub start: fn(&Settings) -> Result<Box<dyn AnyMethod>>,
}

impl Entry {
    pub fn of<M: Method>() -> Self {
        Self {
            info: Arc::new(M::info()),
            needs_batch_norm: M::NEEDS_BATCH_NORM,
            start: WithState::<M>::start,
        }
    }

    pub fn register(self) {
        ENTRIES.write().unwrap_or_else(PoisonError::into_inner).push(self);
    }
}

pub(super) fn entries() -> Vec<Entry> {
    ENTRIES.read().unwrap_or_else(PoisonError::into_inner).clone()
}

pub(crate) fn catalog() -> Vec<MethodInfo> {
    entries().iter().map(|entry| MethodInfo::clone(&entry.info)).collect()
}
