//! Plans with all that they were made from, for a digest or for `why`.

use std::path::Path;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Annotations, Location, Notice, Plan, PlanOptions, PlannedRoot, Silent};
use terrane_provider::Factories;
use terrane_store::LockPurpose;

use crate::{Estate, LockedRoot, Root, SavedEstate, SavedPlan};

type Shown = Result<(), Diagnostics>;

impl Root {
    /// Hands `view` the plans in a file that has been read, be they of one root or of several.
    pub fn review_saved(
        &mut self,
        path: &Path,
        bytes: Vec<u8>,
        view: impl FnOnce(&[PlannedRoot<'_>]) -> Shown,
    ) -> Shown {
        if SavedEstate::is_in(&bytes) {
            let (estate, saved) = SavedEstate::open(self, path, &bytes)?;
            return saved.review(&estate, view);
        }
        let saved = self.decode_plan(path, bytes)?;
        let shown = view(&[saved.planned(self, &self.providers()?)?]);
        // The process ends next, and freeing a large plan takes as long as showing it.
        std::mem::forget(saved);
        shown
    }

    /// Plans this root, or those of `estate`, and hands `view` the plans. It gets them even if planning failed, since a
    /// plan that `prevent_destroy` stops is most in need of an explanation.
    pub fn review_new(
        &self,
        estate: Option<Estate<'_>>,
        options: PlanOptions<'_>,
        view: impl FnOnce(&[PlannedRoot<'_>]) -> Shown,
    ) -> Shown {
        if let Some(estate) = estate {
            let mut locked = estate.lock(LockPurpose::Plan, &Silent)?;
            let mut diags = locked.plan(&options);
            diags.absorb(
                locked.planned().and_then(|roots| if roots.is_empty() { Ok(()) } else { view(&roots) }),
            );
            diags.absorb(locked.close());
            return self.host().check(diags);
        }
        self.require_files()?;
        let locked = self.lock(LockPurpose::Plan)?;
        let (plan, mut diags) = locked.plan(&PlanOptions { inputs: locked.inputs()?, ..options });
        diags.absorb(plan.map_or(Ok(()), |plan| view(&[locked.planned(&plan)?])));
        diags.absorb(locked.close());
        self.host().check(diags)
    }
}

impl LockedRoot<'_> {
    pub fn planned<'p>(&'p self, plan: &'p Plan) -> Result<PlannedRoot<'p>, Diagnostics> {
        let context = self.root().context(&self.config, &self.providers)?;
        let annotations = self.annotations(&[])?;
        Ok(PlannedRoot { directory: None, depends_on: &[], context, base: self.state(), plan, annotations })
    }

    /// `findings` are the warnings and errors of planning.
    pub(crate) fn annotations(&self, findings: &[Diagnostic]) -> Result<Annotations, Diagnostics> {
        let variables = self.root().variables()?;
        let location = |variable| Location::of(variables.given(variable).ok()??.span);
        let declared = self.config.module.variables.iter();
        Ok(Annotations {
            notices: findings.iter().map(Notice::from).collect(),
            variable_locations: declared
                .filter_map(|(name, it)| Some((name.clone(), location(it)?)))
                .collect(),
            foreign_secrets: self.secrets_read(),
        })
    }
}

impl SavedPlan {
    /// `root` is the one that opened it.
    pub(crate) fn planned<'p>(
        &'p self,
        root: &'p Root,
        providers: &'p Factories,
    ) -> Result<PlannedRoot<'p>, Diagnostics> {
        Ok(PlannedRoot {
            directory: None,
            depends_on: &[],
            context: root.context(&self.config, providers)?,
            base: &self.file.base,
            plan: &self.file.plan,
            annotations: self.file.provenance.annotations.clone(),
        })
    }
}
