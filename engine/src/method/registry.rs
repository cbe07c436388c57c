//! The table of methods: ours, and then those that other crates register.

use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use driftwise_protocol::{MethodInfo, Settings};

use super::erased::{AnyMethod, WithState};
use super::{Method, built_in};
use crate::{Error, Result};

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
    pub start: Arc<Start>,
    /// Whether a later entry of its name may take its place.
    pub is_replaceable: bool,
}

type Start = dyn Fn(&Settings) -> Result<Box<dyn AnyMethod>> + Send + Sync;

impl Entry {
    pub fn of<M: Method>() -> Self {
        Self {
            info: Arc::new(M::info()),
            needs_batch_norm: M::NEEDS_BATCH_NORM,
            start: Arc::new(WithState::<M>::start),
            is_replaceable: false,
        }
    }

    pub fn register(self) -> Result<()> {
        let mut all = ENTRIES.write().unwrap_or_else(PoisonError::into_inner);
        all.retain(|own| !(own.is_replaceable && own.info.name == self.info.name));
        if all.iter().any(|own| own.info.name == self.info.name) {
            return Err(taken(&self.info.name));
        }
        all.push(self);
        Ok(())
    }
}

pub(super) fn taken(name: &str) -> Error {
    Error::Usage(format!("the name `{name}` is taken; choose another"))
}

pub(super) fn entries() -> Vec<Entry> {
    ENTRIES.read().unwrap_or_else(PoisonError::into_inner).clone()
}

pub(crate) fn catalog() -> Vec<MethodInfo> {
    entries().iter().map(|entry| MethodInfo::clone(&entry.info)).collect()
}
