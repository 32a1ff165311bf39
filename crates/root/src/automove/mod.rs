//! Finding what moved within and between roots, and recording it.

mod folder;
mod modules;
mod moves_file;
mod new_outputs;
pub(crate) mod terragrunt;

use std::path::{Path, PathBuf};

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_refactor::{
    Accept, Findings, IgnoreRule, Options, RootId, RootModule, discover, move_into_modules, new_outputs,
    rearrange,
};

pub use self::folder::{Folder, open_all};
use self::modules::LocalModules;
pub(crate) use self::moves_file::{MovesFile, WithMoves};

/// Writes nothing.
pub fn search(
    folders: &[Folder],
    rules: &[IgnoreRule],
    refresh: bool,
    accept: &Accept<'_>,
) -> Result<Findings, Diagnostics> {
    let reload = |root: RootId, blocks: &str| folders[root].config_with(blocks, &[]);
    let options = Options { rules, refresh, reload: &reload, accept };
    with_roots(folders, |roots| match folders.len() > 1 && folders.iter().any(reads_other_states) {
        true => search_with_new_outputs(folders, roots, &options),
        false => discover(roots, &options),
    })
}

/// Takes the blocks that hold for every call of a local module out of the roots, and gives them to the module.
pub fn prefer_modules(folders: &[Folder], findings: &mut Findings) -> Result<(), Diagnostics> {
    for folder in folders.iter().filter(|it| terragrunt::is_copy(it.dir()) && !findings.moves.is_empty()) {
        let detail =
            format!("Terragrunt has copied the modules of {}, so the blocks go to the unit.", folder.name);
        findings.warnings.push(Diagnostic::warning("No blocks are added to copied modules", detail));
    }
    with_roots(folders, |roots| move_into_modules(roots, &LocalModules(folders), findings))
}

fn with_roots<T>(
    folders: &[Folder],
    work: impl FnOnce(&[RootModule<'_>]) -> Result<T, Diagnostics>,
) -> Result<T, Diagnostics> {
    let questions: Vec<_> = folders.iter().map(|folder| move || folder.has_other_workspaces()).collect();
    let roots = folders.iter().zip(&questions).map(|(folder, has_other_workspaces)| {
        let (context, state, inputs) = (folder.context()?, folder.state(), &folder.inputs);
        Ok(RootModule { context, state, inputs, has_other_workspaces })
    });
    work(&roots.collect::<Result<Vec<_>, Diagnostics>>()?)
}

fn reads_other_states(folder: &Folder) -> bool {
    let mut resources = folder.config().walk().flat_map(|it| it.module.resources.iter());
    resources.any(|(address, block)| !address.is_managed() && block.provider.is_builtin())
}

/// An output may be known only once objects have moved, and may make more moves provable in the next root.
fn search_with_new_outputs(
    folders: &[Folder],
    roots: &[RootModule<'_>],
    options: &Options<'_>,
) -> Result<Findings, Diagnostics> {
    let offer = |findings: &Findings| -> Result<bool, Diagnostics> {
        let all = folders.iter().zip(new_outputs(roots, findings, options.reload)?);
        let changed =
            all.filter(|(folder, outputs)| folder.new_outputs.offer(&folder.location, outputs.clone()));
        Ok(changed.count() > 0)
    };
    offer(&Findings::default())?;
    let mut findings = discover(roots, options)?;
    // An output such as a timestamp never settles.
    for _ in folders {
        if !offer(&findings)? {
            break;
        }
        findings = discover(roots, options)?;
    }
    for folder in folders.iter().filter(|it| it.new_outputs.were_read(&it.location)) {
        let detail = format!(
            "Another root reads the state of {0}, which lacks outputs that {0} now declares.",
            folder.name
        );
        let warning = Diagnostic::warning("Some outputs are not stored yet", detail);
        findings.warnings.push(warning.hint(format!("Apply {} first.", folder.name)));
    }
    Ok(findings)
}

/// Blocks for the end of one file.
pub struct Addition<'a> {
    file: MovesFile,
    /// As the user would name it.
    pub path: PathBuf,
    blocks: &'a str,
    pub block_count: usize,
}

impl Addition<'_> {
    pub fn write(&self) -> Result<(), Diagnostics> {
        self.file.append(self.blocks)
    }
}

/// Fails if the blocks of a root have no place where they would last.
pub fn additions<'a>(folders: &[Folder], findings: &'a Findings) -> Result<Vec<Addition<'a>>, Diagnostics> {
    let of_roots =
        folders.iter().zip(&findings.roots).filter(|(_, it)| it.block_count > 0).map(|(folder, it)| {
            let (file, path) = folder.moves_file()?;
            Ok(Addition { file, path, blocks: &it.blocks, block_count: it.block_count })
        });
    let of_modules = findings.modules.iter().map(|it| {
        let file = MovesFile::of_module(&it.folder);
        Ok(Addition {
            path: it.folder.join(file.name()),
            file,
            blocks: &it.blocks,
            block_count: it.block_count,
        })
    });
    of_roots.chain(of_modules).collect()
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
    for found in moves.iter().filter(|it| it.from.root != it.to.root) {
        [found.from.root, found.to.root].into_iter().for_each(|root| folders[root].expect_transfer());
    }
    // Everything arrives before anything departs, so a crash loses no object.
    for states in [&rearranged.arrived, &rearranged.departed] {
        folders.iter().zip(states).try_for_each(|(folder, state)| folder.save(state))?;
    }
    Ok(())
}
