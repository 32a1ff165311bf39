//! Listing the objects that exist.

use std::path::Path;

use terrane_diag::Diagnostics;
use terrane_engine::{ConfigGenerator, Listing};

use crate::Root;

impl Root {
    /// The module in `dir` then includes its query files. This comes before anything is loaded.
    #[must_use]
    pub fn with_queries_in(self, dir: impl AsRef<Path>) -> Root {
        self.loader().read_queries_in(dir.as_ref());
        self
    }

    /// The state is only read, and so it is not locked. The listings that succeeded come with the others' errors.
    pub fn query(
        &self,
        generator: Option<&ConfigGenerator>,
    ) -> Result<(Vec<Listing>, Diagnostics), Diagnostics> {
        let config = self.config()?;
        let (providers, inputs) = (self.start_providers(&config)?, self.inputs(&config)?);
        let state = self.state()?.unwrap_or_default();
        Ok(terrane_engine::query(&self.context(&config, &providers)?, &state, &inputs, generator))
    }
}
