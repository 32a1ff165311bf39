//! What differs between walks, decided before one starts.

#[derive(Clone, Copy)]
pub(crate) struct WalkPolicy {
    /// Variables and resources are unknown, and each block stands for all its instances, so what is found holds
    /// for any input.
    pub is_generic: bool,
    /// Functions such as `timestamp` have values, and an interrupt lets the providers finish.
    pub is_applying: bool,
    /// Whether the selected instances are brought in line with their blocks. If not, the walk is only about what
    /// is stored, and can do without any block's count or keys.
    pub follows_configuration: bool,
    /// Whether the files that functions read are noted, for the apply to find them unchanged.
    pub notes_files: bool,
    /// Whether what is needed and cannot be told waits for a later round, in place of failing.
    pub defers: bool,
    pub unknown_keys: UnknownKeys,
    pub conditions: Conditions,
}

/// What it means that a block's count or keys cannot be told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnknownKeys {
    /// An error, if the walk needs the instances.
    Refused,
    /// The block has no instances, whatever the cause.
    Ignored,
}

/// What a failed precondition or postcondition does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conditions {
    Enforced,
    /// It only warns, because nothing is planned from it.
    Warned,
    /// No condition of any kind is judged.
    Skipped,
}

impl WalkPolicy {
    pub const PLAN: WalkPolicy = WalkPolicy {
        is_generic: false,
        is_applying: false,
        follows_configuration: true,
        notes_files: true,
        defers: false,
        unknown_keys: UnknownKeys::Refused,
        conditions: Conditions::Enforced,
    };
    pub const VALIDATE: WalkPolicy = WalkPolicy { is_generic: true, notes_files: false, ..Self::PLAN };
    pub const QUERY: WalkPolicy = WalkPolicy { notes_files: false, ..Self::PLAN };
    pub const APPLY: WalkPolicy = WalkPolicy { is_applying: true, notes_files: false, ..Self::PLAN };
    pub const REFRESH: WalkPolicy =
        WalkPolicy { follows_configuration: false, conditions: Conditions::Warned, ..Self::PLAN };
    /// Goes on where it can.
    pub const EXPLORE: WalkPolicy = WalkPolicy {
        notes_files: false,
        unknown_keys: UnknownKeys::Ignored,
        conditions: Conditions::Skipped,
        ..Self::PLAN
    };

    pub fn deferring(self, defers: bool) -> Self {
        WalkPolicy { defers, ..self }
    }

    pub fn following_configuration(self, follows_configuration: bool) -> Self {
        WalkPolicy { follows_configuration, ..self }
    }
}
