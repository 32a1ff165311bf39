//! `moved` and `removed` blocks.
//!
//! Moves are applied to the prior state before anything is planned, so the planner sees each object at its
//! new address. Whether they were valid depends on which instances the configuration declares, which only the
//! plan finds out. So they are [applied](Moves::apply) first and [validated](Moves::validate) last.

mod apply;
mod implied;
mod order;
mod removals;
mod statement;
mod tree;
mod validate;

use terrane_config::Config;
use terrane_state::State;

pub use apply::{MoveResults, PreviousAddresses};
pub use removals::Removals;
pub use statement::Movable;
pub use validate::Declared;

use order::Cycle;
use statement::Statement;

/// Every move of a configuration, written or implied.
pub struct Moves {
    statements: Vec<Statement>,
    /// The order in which to apply the statements, unless they admit none.
    order: Result<Vec<usize>, Vec<Cycle>>,
}

impl Moves {
    pub fn collect(config: &Config, state: &State) -> Moves {
        let mut statements = Vec::new();
        for Config { path, module, .. } in config.walk() {
            statements.reserve(module.moved.len());
            statements.extend(module.moved.iter().filter_map(|block| Statement::written(path, block)));
        }
        statements.extend(implied::statements(config, state, &statements));
        Moves { order: order::sort(&statements), statements }
    }

    /// Whether checking them takes longer than starting a thread.
    pub fn are_many(&self) -> bool {
        self.statements.len() >= 500
    }
}
