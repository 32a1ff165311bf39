//! A blocking connection to PostgreSQL.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use terrane_http::{Retry, is_broken_connection, root_cause, runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};
use tokio_postgres::{Client, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::target::Target;
use crate::{BackendError, BackendResult};

const QUERY_LIMIT: Duration = Duration::from_secs(300);

type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

pub struct Database {
    target: Target,
    line: Mutex<Option<Line>>,
}

/// One session. Its advisory locks last as long as it does.
#[derive(Clone)]
pub struct Line(Arc<Client>);

impl Database {
    pub fn new(target: Target) -> Database {
        Database { target, line: Mutex::new(None) }
    }

    pub fn name(&self) -> &str {
        &self.target.name
    }

    /// Does the work, and after a passing fault does it again over a new connection.
    pub fn with_line<T>(&self, work: impl Fn(&Line) -> BackendResult<T>) -> BackendResult<T> {
        let mut failures = 0;
        loop {
            let result = self.connected().and_then(|line| work(&line));
            failures += 1;
            if !matches!(result, Err(BackendError::Transient(_))) || !Retry::default().pause(failures, None) {
                return result;
            }
        }
    }

    fn connected(&self) -> BackendResult<Line> {
        let mut line = self.line.lock();
        if let Some(open) = line.as_ref().filter(|line| !line.is_closed()) {
            return Ok(open.clone());
        }
        let tls = self
            .target
            .tls
            .config(&self.target.environment)
            .map_err(|cause| BackendError::Fatal(format!("No connection can be made: {cause}.")))?;
        let (client, connection) =
            wait(self.target.config.connect(MakeRustlsConnect::new(tls)))?.map_err(failure)?;
        runtime()?.spawn(connection);
        Ok(line.insert(Line(Arc::new(client))).clone())
    }
}

impl Line {
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub fn query(&self, statement: &str, parameters: &Parameters<'_>) -> BackendResult<Vec<Row>> {
        wait(self.0.query_typed(statement, parameters))?.map_err(failure)
    }

    /// A table that does not exist yet has no rows.
    pub fn query_table(&self, statement: &str, parameters: &Parameters<'_>) -> BackendResult<Vec<Row>> {
        match wait(self.0.query_typed(statement, parameters))? {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(Vec::new()),
            result => result.map_err(failure),
        }
    }

    pub fn try_lock(&self, key: i64) -> BackendResult<bool> {
        Ok(first(&self.query("SELECT pg_try_advisory_lock($1)", &[(&key, Type::INT8)])?, 0)? == Some(true))
    }

    pub fn unlock(&self, key: i64) -> BackendResult<()> {
        self.query("SELECT pg_advisory_unlock($1)", &[(&key, Type::INT8)]).map(drop)
    }
}

/// A column of the first row, if there is a row.
pub fn first<T: FromSqlOwned>(rows: &[Row], column: usize) -> BackendResult<Option<T>> {
    let unexpected = |error| {
        BackendError::Fatal(format!("The table of states has an unexpected form: {}.", root_cause(&error)))
    };
    rows.first().map(|row| row.try_get(column)).transpose().map_err(unexpected)
}

fn wait<T>(work: impl Future<Output = T>) -> BackendResult<T> {
    let finished = runtime()?.block_on(async { tokio::time::timeout(QUERY_LIMIT, work).await });
    finished.map_err(|_| {
        BackendError::Transient(format!("PostgreSQL did not answer within the limit of {QUERY_LIMIT:?}."))
    })
}

/// Leaves out the server's details, which may quote a row.
fn failure(error: tokio_postgres::Error) -> BackendError {
    /// The classes of connection faults, rollbacks, scarce resources and shutdowns.
    const PASSING: [&str; 4] = ["08", "40", "53", "57"];
    let (cause, is_passing) = match error.as_db_error() {
        Some(refusal) => (
            refusal.message().to_owned(),
            PASSING.iter().any(|class| refusal.code().code().starts_with(class)),
        ),
        None => (root_cause(&error), error.is_closed() || is_broken_connection(&error)),
    };
    let message = format!("The call to PostgreSQL failed: {cause}.");
    if is_passing { BackendError::Transient(message) } else { BackendError::Fatal(message) }
}
