//! The environment and the signals that a provider starts with.

use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use super::{Spec, memory};

/// Tells a plugin that a host started it. The value is part of the protocol, and no secret.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// Four times what a provider has kept by the time that a fresh process takes over.
const SMALL_HEAP: u64 = 384 << 20;

const SDK_LOG_SWITCHES: [&str; 5] =
    ["TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_HELPER_SCHEMA", "TF_LOG_SDK_MUX"];

pub fn build(
    executable: &Path,
    spec: &Spec,
    is_logged: bool,
    sockets: &Path,
    certificate: Option<&str>,
) -> Command {
    let mut command = Command::from(spec.environment.command(executable));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).env("PLUGIN_PROTOCOL_VERSIONS", "6,5");
    command.env("PLUGIN_UNIX_SOCKET_DIR", sockets);
    match certificate {
        Some(certificate) => command.env("PLUGIN_CLIENT_CERT", certificate),
        None => command.env_remove("PLUGIN_CLIENT_CERT"),
    };
    tune(&mut command, spec, is_logged);
    tie_to_this_process(&mut command);
    command
}

/// Left alone, a provider spends most of its time on logs that nobody reads, and on collecting garbage.
fn tune(command: &mut Command, spec: &Spec, is_logged: bool) {
    let (environment, type_name) = (&spec.environment, &spec.address.type_name);
    let mut unless_set = |name: &str, value: &str| {
        if environment.raw_variable(name).is_none() {
            command.env(name, value);
        }
    };
    if environment.raw_variable("GOGC").is_none() {
        let (growth, limit) = match memory::available() {
            // These keep little between calls, so most runs end before any garbage has to be collected.
            Some(bytes)
                if spec.shortcuts.shares_process
                    && bytes >= 16 * SMALL_HEAP
                    && environment.raw_variable("GOMEMLIMIT").is_none() =>
            {
                ("off", Some(SMALL_HEAP))
            }
            // Garbage may grow to four times what is in use, but only while there is memory to spare.
            bytes => ("400", bytes.map(|bytes| bytes / 2)),
        };
        unless_set("GOGC", growth);
        limit.into_iter().for_each(|limit| unless_set("GOMEMLIMIT", &limit.to_string()));
    }
    if !is_logged {
        let own_switch = format!("TF_LOG_PROVIDER_{}", type_name.to_uppercase().replace('-', "_"));
        SDK_LOG_SWITCHES.into_iter().chain([own_switch.as_str()]).for_each(|name| unless_set(name, "off"));
    }
}

/// Interrupts are for terrane to handle, and its death must end the provider.
fn tie_to_this_process(command: &mut Command) {
    // Only the terminal's own process group may prompt on it, as credential helpers do.
    if std::fs::File::open("/dev/tty").is_err() {
        command.process_group(0);
    }
    let parent = rustix::process::getpid();
    let prepare = move || {
        // A terminal signals its whole process group, and the operations under way must finish.
        for signal in [libc::SIGINT, libc::SIGHUP] {
            // SAFETY: ignoring a signal installs no code.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        if rustix::process::getppid() == Some(parent) {
            Ok(())
        } else {
            Err(std::io::ErrorKind::NotFound.into())
        }
    };
    // SAFETY: between fork and exec, `prepare` only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}

/// Where the kernel sends no signal on a parent's death: a shell that kills `pid` once its input ends.
pub fn watchdog(pid: u32) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"read -r _; kill -9 "$0""#]).arg(pid.to_string());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .kill_on_drop(true);
    command
}
