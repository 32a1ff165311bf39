//! Where JSON goes: under `-json` to standard output in place of the text, and under `-json-into` to a file.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use fs_err::os::unix::fs::OpenOptionsExt;
use terrane_diag::Diagnostics;
use terrane_root::failure;
use terrane_view::EventStream;

use super::Ui;

/// Keeps its first error for the end, since that must not stop an apply.
#[derive(Clone)]
pub(super) struct JsonFile(Arc<fs_err::File>, Arc<OnceLock<io::Error>>);

impl Write for JsonFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(error) =
            (&*self.0).write_all(bytes).err().filter(|it| it.kind() != io::ErrorKind::BrokenPipe)
        {
            self.1.get_or_init(|| error);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type Text = Result<String, Diagnostics>;

impl Ui {
    /// A new file is private, since some documents hold secrets.
    pub fn open_json_file(&self, path: &Path) -> Result<(), Diagnostics> {
        let file = fs_err::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
        let file = file.map_err(|error| failure("Cannot open the -json-into file", error))?;
        self.json_file.get_or_init(|| JsonFile(Arc::new(file), self.json_file_error.clone()));
        Ok(())
    }

    /// Starts the event stream, if either flag asks for it. Under `-json` nothing is asked from here on.
    pub fn start_events(&self, json: bool) -> Option<&EventStream> {
        self.allow_input(!json);
        let out: Box<dyn Write + Send> =
            if json { Box::new(io::stdout()) } else { Box::new(self.json_file.get()?.clone()) };
        Some(self.events.get_or_init(|| EventStream::new(out)))
    }

    /// The stream that diagnostics and [`Ui::say`] write to, once it is started.
    pub fn events(&self) -> Option<&EventStream> {
        self.events.get()
    }

    /// False where the events take the place of the text.
    pub fn shows_text(&self) -> bool {
        self.events().is_none() || self.json_file.get().is_some()
    }

    pub fn wants_json(&self, json: bool) -> bool {
        json || self.json_file.get().is_some()
    }

    /// Writes a command's one JSON document, if either flag asks for it.
    pub fn document(&self, json: bool, document: impl FnOnce() -> Text) -> Result<(), Diagnostics> {
        match self.json_file.get().cloned() {
            Some(mut file) => drop(file.write_all(document()?.as_bytes())),
            None if json => self.print(document()?),
            None => {}
        }
        Ok(())
    }

    /// The document, the text or both. `draw` is told whether it is to give JSON.
    pub fn show(&self, json: bool, draw: impl Fn(bool) -> Text) -> Result<(), Diagnostics> {
        self.document(json, || draw(true))?;
        if json { Ok(()) } else { draw(false).map(|text| self.print(text)) }
    }

    /// For a command that has no text.
    pub fn show_only_json(
        &self,
        json: bool,
        command: &str,
        document: impl FnOnce() -> Text,
    ) -> Result<(), Diagnostics> {
        if !self.wants_json(json) {
            return Err(failure("Missing option", format!("The {command} command requires the -json flag.")));
        }
        self.document(json, document)
    }
}
