//! Modules that are compiled into the program. A world's log records its module by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use worldkeep_module::host::Module;

/// The modules that a server can run, by name.
#[derive(Clone, Default)]
pub struct LinkedModules(BTreeMap<String, Arc<dyn Module>>);

impl LinkedModules {
    /// The examples that ship with Worldkeep.
    pub fn examples() -> Self {
        Self::default()
            .with("bank", bank::module())
            .with("frontier", frontier::module())
            .with("plaza", plaza::module())
    }

    /// Adds a module.
    pub fn with(mut self, name: &str, module: Arc<dyn Module>) -> Self {
        self.0.insert(name.into(), module);
        self
    }

    pub(crate) fn get(&self, name: &str) -> Result<Arc<dyn Module>, String> {
        self.0.get(name).cloned().ok_or_else(|| {
            let names: Vec<_> = self.0.keys().map(String::as_str).collect();
            format!("this program has no module `{name:.64}`; it has: {}", names.join(", "))
        })
    }
}
