//! The `pg` backend: a row per workspace, locked by an advisory lock that ends with the connection.

mod connection;
mod target;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use terrane_http::Retry;
use terrane_value::Type;
use terrane_value::schema::Block;
use tokio_postgres::types::Type as Sql;

use self::connection::{Database, Line};
use self::target::Target;
use super::settings::{Settings, block, optional};
use super::{Held, with_default_first};
use crate::{Backend, BackendError, BackendResult, Blob, LockInfo, Version};

/// Everybody holds the creation lock for a moment on the way to a row's lock.
const CREATION_RETRY: Retry =
    Retry { retries: 3, first_wait: Duration::from_millis(20), longest_wait: Duration::MAX };

pub fn schema() -> Block {
    block(&[
        optional(Type::String, "conn_str schema_name table_name index_name"),
        optional(Type::Bool, "skip_schema_creation skip_table_creation skip_index_creation"),
    ])
}

struct Pg {
    database: Database,
    schema_name: String,
    /// Qualified and quoted.
    table: String,
    /// The statements that the settings allow, for the first write.
    create_schema: Option<String>,
    create_rest: Vec<String>,
    is_set_up: AtomicBool,
    /// Guards workspaces that have no row yet.
    creation_lock: i64,
    held: Held<(Line, i64)>,
}

pub fn open(settings: Settings) -> Result<Arc<dyn Backend>, String> {
    let variable = |name: &str| format!("PG_{}", name.to_uppercase());
    let text = |name, default: &str| settings.text(name, &[&variable(name)]).unwrap_or(default.to_owned());
    let creates = |name| settings.is_on(name, &[&variable(name)]).map(|skips| !skips);
    let (schema_name, table_name) =
        (text("schema_name", "terraform_remote_state"), text("table_name", "states"));
    let table = format!("{}.{}", quoted(&schema_name), quoted(&table_name));
    let mut create_rest = Vec::new();
    if creates("skip_table_creation")? {
        let id = "id bigint NOT NULL DEFAULT nextval('public.global_states_id_seq') PRIMARY KEY";
        create_rest.push("CREATE SEQUENCE IF NOT EXISTS public.global_states_id_seq AS bigint".to_owned());
        create_rest.push(format!("CREATE TABLE IF NOT EXISTS {table} ({id}, name text UNIQUE, data text)"));
    }
    if creates("skip_index_creation")? {
        let index = quoted(&text("index_name", "states_by_name"));
        create_rest.push(format!("CREATE UNIQUE INDEX IF NOT EXISTS {index} ON {table} (name)"));
    }
    Ok(Arc::new(Pg {
        database: Database::new(Target::parse(&settings.environment, &text("conn_str", ""))?),
        create_schema: creates("skip_schema_creation")?
            .then(|| format!("CREATE SCHEMA IF NOT EXISTS {}", quoted(&schema_name))),
        create_rest,
        is_set_up: AtomicBool::new(false),
        creation_lock: creation_lock(&schema_name, &table_name),
        schema_name,
        table,
        held: Held::new(),
    }))
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The key that the reference takes: a negated FNV-1 hash, which no row's id can equal.
fn creation_lock(schema: &str, table: &str) -> i64 {
    let bytes = schema.bytes().chain([0]).chain(table.bytes());
    -i64::from(bytes.fold(0x811c_9dc5_u32, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte)))
}

fn lock_lost() -> BackendError {
    BackendError::LockLost("the connection to PostgreSQL that held it has ended.".into())
}

impl Pg {
    /// A locked workspace is reached only over the connection that holds its lock.
    fn on_line<T>(&self, workspace: &str, work: impl Fn(&Line) -> BackendResult<T>) -> BackendResult<T> {
        match self.held.get(workspace) {
            Some((line, _)) => {
                work(&line).map_err(|error| if line.is_closed() { lock_lost() } else { error })
            }
            None => self.database.with_line(work),
        }
    }

    /// Creates the table when it is first needed, so that reading never writes.
    fn set_up(&self, line: &Line) -> BackendResult<()> {
        if self.is_set_up.load(Ordering::SeqCst) {
            return Ok(());
        }
        // Even `IF NOT EXISTS` needs the right to create, so each statement runs only when it has to.
        let exists = |query, name: &String| {
            Ok::<_, BackendError>(!line.query(query, &[(name, Sql::TEXT)])?.is_empty())
        };
        if !exists("SELECT 1 WHERE to_regclass($1) IS NOT NULL", &self.table)? {
            let has_schema = exists("SELECT 1 FROM pg_namespace WHERE nspname = $1", &self.schema_name)?;
            let statements = self.create_schema.iter().filter(|_| !has_schema).chain(&self.create_rest);
            statements.into_iter().try_for_each(|statement| line.query(statement, &[]).map(drop))?;
        }
        self.is_set_up.store(true, Ordering::SeqCst);
        Ok(())
    }

    /// The key of the lock that was taken.
    fn take_lock(&self, line: &Line, workspace: &str) -> BackendResult<i64> {
        let mut failures = 0;
        while !line.try_lock(self.creation_lock)? {
            failures += 1;
            if !CREATION_RETRY.pause(failures, None) {
                return Err(BackendError::Locked(None));
            }
        }
        let rows = line.query_table(
            &format!("SELECT id::bigint FROM {} WHERE name = $1", self.table),
            &[(&workspace, Sql::TEXT)],
        );
        let id = match rows.and_then(|rows| connection::first::<i64>(&rows, 0)) {
            Ok(None) => return Ok(self.creation_lock),
            Ok(Some(id)) => {
                line.try_lock(id).and_then(|taken| taken.then_some(id).ok_or(BackendError::Locked(None)))
            }
            Err(error) => Err(error),
        };
        line.unlock(self.creation_lock)?;
        id
    }
}

impl Backend for Pg {
    fn locate(&self, workspace: &str) -> String {
        format!("postgres://{}/{}/{workspace}", self.database.name(), self.table.replace('"', ""))
    }

    fn read(&self, workspace: &str) -> BackendResult<Option<Blob>> {
        let query = format!("SELECT data, md5(data) FROM {} WHERE name = $1 AND data <> ''", self.table);
        let rows = self.on_line(workspace, |line| line.query_table(&query, &[(&workspace, Sql::TEXT)]))?;
        let found = connection::first::<String>(&rows, 0)?.zip(connection::first(&rows, 1)?);
        Ok(found.map(|(data, hash)| Blob { bytes: data.into_bytes(), version: Version(hash) }))
    }

    fn write(&self, workspace: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version> {
        let data =
            std::str::from_utf8(bytes).map_err(|_| BackendError::Fatal("The state is not text.".into()))?;
        let table = &self.table;
        let statement = match expected {
            Some(_) => {
                format!("UPDATE {table} SET data = $2 WHERE name = $1 AND md5(data) = $3 RETURNING md5(data)")
            }
            None => format!(
                "INSERT INTO {table} AS stored (name, data) VALUES ($1, $2) ON CONFLICT (name) \
                 DO UPDATE SET data = $2 WHERE coalesce(stored.data, '') = $3 RETURNING md5(data)"
            ),
        };
        let condition = expected.map_or("", |version| &version.0);
        let rows = self.on_line(workspace, |line| {
            self.set_up(line)?;
            line.query(&statement, &[(&workspace, Sql::TEXT), (&data, Sql::TEXT), (&condition, Sql::TEXT)])
        })?;
        connection::first(&rows, 0)?.map(Version).ok_or(BackendError::Conflict)
    }

    fn lock(&self, workspace: &str, _info: &LockInfo) -> BackendResult<()> {
        let held = self.database.with_line(|line| Ok((line.clone(), self.take_lock(line, workspace)?)))?;
        self.held.insert(workspace, held);
        Ok(())
    }

    fn check_lock(&self, workspace: &str) -> BackendResult<()> {
        match self.held.get(workspace) {
            Some(_) => self.on_line(workspace, |line| line.query("SELECT 1", &[]).map(drop)),
            None => Ok(()),
        }
    }

    fn unlock(&self, workspace: &str) -> BackendResult<()> {
        self.held.release(workspace, |(line, key)| {
            line.unlock(key).or_else(|error| if line.is_closed() { Ok(()) } else { Err(error) })
        })
    }

    fn force_unlock(&self, _workspace: &str, _id: &str) -> BackendResult<()> {
        Err(BackendError::Fatal(
            "A lock in PostgreSQL cannot be forced. It ends with the connection that holds it.".into(),
        ))
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        let rows = self
            .database
            .with_line(|line| line.query_table(&format!("SELECT name FROM {}", self.table), &[]))?;
        Ok(with_default_first(rows.iter().filter_map(|row| row.try_get(0).ok())))
    }

    fn delete_workspace(&self, workspace: &str) -> BackendResult<()> {
        let statement = format!("DELETE FROM {} WHERE name = $1", self.table);
        self.on_line(workspace, |line| line.query_table(&statement, &[(&workspace, Sql::TEXT)])).map(drop)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_creation_lock_is_the_one_that_the_reference_takes() {
        assert_eq!(super::creation_lock("terraform_remote_state", "states"), -3_797_183_428);
    }
}
