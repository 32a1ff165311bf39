//! A provider's process: starting it, listening to it, and ending it.

use std::collections::VecDeque;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use terrane_environment::{Environment, Level, Log};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::Child;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::endpoint::{Endpoint, Socket};
use super::grpc::Channel;
use super::tls::Credentials;
use super::{Spec, command, log, runtime, wire};

const START_LIMIT: Duration = Duration::from_secs(120);
/// How long a provider may take to exit, once asked or once its connection broke.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
/// Programs that a provider started may keep its standard error open.
const LAST_WORDS_LIMIT: Duration = Duration::from_millis(200);
const LONGEST_LINE: u64 = 1 << 20;
const LINES_KEPT: usize = 40;

/// Each supervisor subscribes for as long as its process lives. A change tells them all to end it.
static END_ALL: LazyLock<watch::Sender<()>> = LazyLock::new(|| watch::channel(()).0);

/// Ends every provider, and waits until all are gone. Call it before exiting, so that they can clean up.
pub fn end_plugins() {
    if END_ALL.send(()).is_ok() {
        runtime().block_on(END_ALL.closed());
    }
}

/// Dropping it ends the process in the background.
pub struct Process {
    shared: Arc<Shared>,
    status: watch::Receiver<Option<ExitStatus>>,
    _alive: oneshot::Sender<()>,
}

struct Shared {
    log: Option<Arc<Log>>,
    last_words: Mutex<LastWords>,
    /// Set once the provider is configured: from then on it may have something to clean up.
    farewell: Mutex<Option<Channel>>,
}

impl Process {
    /// Must run on the runtime's own thread, because the kernel ties the process to the thread that starts it.
    pub async fn start(
        executable: &Path,
        spec: &Spec,
        log: Option<Arc<Log>>,
    ) -> Result<(Process, Endpoint, Channel), String> {
        let environment = &spec.environment;
        let sockets = socket_folder(environment)
            .map_err(|error| format!("no folder could be made for its socket: {error}"))?;
        let wants_tls = environment.variable("TF_DISABLE_PLUGIN_TLS").is_none();
        let credentials = wants_tls.then(Credentials::get).transpose()?;
        let certificate = credentials.map(|credentials| credentials.certificate_pem.as_str());
        let spawned = command::build(executable, spec, log.is_some(), sockets.path(), certificate).spawn();
        let mut child =
            spawned.map_err(|error| format!("{} cannot be run: {error}", executable.display()))?;
        let mut output = BufReader::new(child.stdout.take().ok_or("it has no standard output")?);
        let process = Process::supervise(child, log);

        let mut line = Vec::new();
        match timeout(START_LIMIT, read_line(&mut output, &mut line)).await {
            Ok(true) => {}
            Ok(false) => {
                return Err(process.obituary().await.unwrap_or("it closed its standard output".into()));
            }
            Err(_) => return Err(format!("it did not answer within the limit of {START_LIMIT:?}")),
        }
        tokio::spawn(listen(output, process.shared.clone()));
        let endpoint = Endpoint::from_handshake(&String::from_utf8_lossy(&line))?;
        let channel = endpoint.connect().await?;
        // One connection is all there will be, so not even kill -9 leaves a socket behind. Old SDKs put
        // theirs outside the folder.
        if let Socket::Unix(path) = &endpoint.socket {
            let _ = std::fs::remove_file(path);
        }
        Ok((process, endpoint, channel))
    }

    fn supervise(mut child: Child, log: Option<Arc<Log>>) -> Process {
        let shared = Arc::new(Shared { log, last_words: Mutex::default(), farewell: Mutex::default() });
        let listener =
            child.stderr.take().map(|errors| tokio::spawn(listen(BufReader::new(errors), shared.clone())));
        let (alive, dropped) = oneshot::channel();
        let (report, status) = watch::channel(None);
        let supervisor = Supervisor { child, shared: shared.clone(), listener, report };
        tokio::spawn(supervisor.run(dropped, END_ALL.subscribe()));
        Process { shared, status, _alive: alive }
    }

    pub fn is_alive(&self) -> bool {
        self.status.borrow().is_none()
    }

    /// From now on the process is asked to exit before it is killed.
    pub fn end_gently(&self, channel: &Channel) {
        *self.shared.farewell.lock() = Some(channel.clone());
    }

    /// How the process ended and what it last said, unless it lives on.
    pub async fn obituary(&self) -> Option<String> {
        let mut status = self.status.clone();
        let status = (*timeout(EXIT_LIMIT, status.wait_for(Option::is_some)).await.ok()?.ok()?)?;
        let words = self.shared.last_words.lock().lines.make_contiguous().join("\n");
        Some(match words.trim() {
            "" => format!("it ended with {status}"),
            words => format!("it ended with {status}, after printing:\n\n{words}"),
        })
    }
}

struct Supervisor {
    child: Child,
    shared: Arc<Shared>,
    listener: Option<JoinHandle<()>>,
    report: watch::Sender<Option<ExitStatus>>,
}

impl Supervisor {
    async fn run(mut self, dropped: oneshot::Receiver<()>, mut end_all: watch::Receiver<()>) {
        let pid = self.child.id().unwrap_or_default();
        self.note(&format!("started with process id {pid}"));
        let _watchdog = (!cfg!(target_os = "linux")).then(|| command::watchdog(pid).spawn());
        let ended_by_itself = tokio::select! {
            _ = self.child.wait() => true,
            _ = dropped => false,
            _ = end_all.changed() => false,
        };
        if !ended_by_itself {
            self.end().await;
        } else if let Some(listener) = self.listener.take() {
            let _ = timeout(LAST_WORDS_LIMIT, listener).await;
        }
        if let Ok(status) = self.child.wait().await {
            self.note(&format!("process {pid} ended with {status}"));
            self.report.send_replace(Some(status));
        }
    }

    async fn end(&mut self) {
        let farewell = self.shared.farewell.lock().take();
        if let Some(channel) = farewell {
            let exit = async {
                // The provider may exit before it answers.
                let _ = channel.call(wire::SHUTDOWN_PATH, &()).await;
                self.child.wait().await
            };
            let _ = timeout(EXIT_LIMIT, exit).await;
        }
        let _ = self.child.start_kill();
    }

    fn note(&self, message: &str) {
        if let Some(log) = &self.shared.log {
            log.write(Level::Debug, message);
        }
    }
}

/// A private folder whose path leaves room for a socket's name, which may have about 100 bytes in all.
fn socket_folder(environment: &Environment) -> std::io::Result<tempfile::TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let mut builder = tempfile::Builder::new();
    builder.prefix("terrane-").permissions(std::fs::Permissions::from_mode(0o700));
    let usual = environment.variable("TMPDIR").map(|folder| environment.absolute(folder));
    builder.tempdir_in(usual.filter(|folder| folder.as_os_str().len() <= 64).unwrap_or("/tmp".into()))
}

/// Whether there was a line. A very long one comes in pieces.
async fn read_line(reader: &mut BufReader<impl AsyncRead + Unpin>, line: &mut Vec<u8>) -> bool {
    line.clear();
    matches!(reader.take(LONGEST_LINE).read_until(b'\n', line).await, Ok(1..))
}

async fn listen(mut reader: BufReader<impl AsyncRead + Unpin>, shared: Arc<Shared>) {
    let mut line = Vec::new();
    while read_line(&mut reader, &mut line).await {
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        if let Some(log) = &shared.log {
            log::forward(log, &text);
        }
        shared.last_words.lock().hear(&text);
    }
}

/// The start of a crash report, or else the latest lines. Log entries may hold secrets, and are never kept.
#[derive(Default)]
struct LastWords {
    lines: VecDeque<String>,
    is_crash: bool,
}

impl LastWords {
    fn hear(&mut self, line: &str) {
        if !self.is_crash && (line.starts_with("panic: ") || line.starts_with("fatal error: ")) {
            *self = LastWords { lines: VecDeque::new(), is_crash: true };
        }
        let is_log =
            || line.starts_with('{') || ["[TRACE]", "[DEBUG]", "[INFO]"].iter().any(|tag| line.contains(tag));
        if (self.is_crash && self.lines.len() == LINES_KEPT) || is_log() {
            return;
        }
        if self.lines.len() == LINES_KEPT {
            self.lines.pop_front();
        }
        self.lines.push_back(line.chars().take(500).collect());
    }
}
