//! Finding what moved within and between roots, and recording it.

mod folder;
mod moves_file;

use std::path::Path;

use terrane_diag::Diagnostics;
use terrane_refactor::{Findings, IgnoreRule, Options, RootId, RootModule, discover, rearrange};

pub use self::folder::{Folder, open_all};
pub use self::moves_file::MOVES_FILE;

/// Writes nothing.
pub fn search(folders: &[Folder], rules: &[IgnoreRule], refresh: bool) -> Result<Findings, Diagnostics> {
    let roots = folders.iter().map(|folder| {
        Ok(RootModule {
            context: folder.context()?,
            state: folder.state(),
            inputs: &folder.inputs,
            enter: &|| Ok(()),
        })
    });
    let roots = roots.collect::<Result<Vec<_>, Diagnostics>>()?;
    let reload = |root: RootId, blocks: &str| folders[root].config_with(blocks);
    discover(&roots, &Options { rules, refresh, reload: &reload })
}

/// Makes the moves that no block can express. Each state is backed up first, and `backed_up` is told where.
pub fn move_in_states(
    folders: &[Folder],
    findings: &Findings,
    backed_up: &dyn Fn(&Path),
) -> Result<(), Diagnostics> {
    let moves: Vec<_> = findings.state_moves().collect();
    let rearranged = rearrange(&folders.iter().map(Folder::state).collect::<Vec<_>>(), &moves)?;
    let changing =
        folders.iter().zip(&rearranged.departed).filter(|(folder, last)| !folder.state().same_content(last));
    for (folder, _) in changing {
        folder.back_up()?.into_iter().for_each(|path| backed_up(&path));
    }
    // Everything arrives before anything departs, so a crash loses no object.
    for states in [&rearranged.arrived, &rearranged.departed] {
        folders.iter().zip(states).try_for_each(|(folder, state)| folder.save(state))?;
    }
    Ok(())
}
