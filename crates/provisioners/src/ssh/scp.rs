//! Uploads by the SCP protocol, which is all that the reference needs of a host too.

use std::io::{self, Read};
use std::path::Path;

use russh::ChannelStream;
use russh::client::Msg;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::Connection;

/// Links are followed, so a loop of them looks like endless nesting.
const MAX_DEPTH: usize = 200;

/// The remote `scp -t`. It answers each message with a zero byte, or with an error.
struct Receiver(BufReader<ChannelStream<Msg>>);

impl Connection {
    /// `mode` applies only if the file is new.
    pub async fn upload(
        &self,
        content: impl Read,
        size: u64,
        destination: &str,
        mode: u32,
    ) -> io::Result<()> {
        let separator = destination.rfind(|it| it == '/' || (it == '\\' && self.settings.is_windows));
        let (folder, name) = destination.split_at(separator.map_or(0, |position| position + 1));
        if name.is_empty() {
            return Err(io::Error::other("the destination of a file must end with its name"));
        }
        let mut receiver = self.receiver("-t", if folder.is_empty() { "." } else { folder }).await?;
        receiver.file(name, mode, size, content).await?;
        receiver.finish().await
    }

    /// Copies the folder into `destination`, or with `only_contents` what it holds.
    pub async fn upload_folder(
        &self,
        source: &Path,
        only_contents: bool,
        destination: &str,
    ) -> io::Result<()> {
        let mut receiver = self.receiver("-rt", destination).await?;
        if only_contents {
            receiver.contents(source, 0).await?
        } else {
            receiver.entry(source, 0).await?
        };
        receiver.finish().await
    }

    async fn receiver(&self, flags: &str, folder: &str) -> io::Result<Receiver> {
        let folder = if folder.starts_with('-') { format!("./{folder}") } else { folder.to_owned() };
        let channel = self.session.channel_open_session().await.map_err(io::Error::other)?;
        let command = format!("scp {flags} {}", self.settings.quote(&folder));
        channel.exec(false, command).await.map_err(io::Error::other)?;
        let mut receiver = Receiver(BufReader::new(channel.into_stream()));
        receiver.answer().await?;
        Ok(receiver)
    }
}

impl Receiver {
    async fn answer(&mut self) -> io::Result<()> {
        let status = self
            .0
            .read_u8()
            .await
            .map_err(|_| io::Error::other("the host's scp ended, or is not installed"))?;
        if status == 0 {
            return Ok(());
        }
        let mut message = Vec::new();
        (&mut self.0).take(4096).read_until(b'\n', &mut message).await?;
        Err(io::Error::other(String::from_utf8_lossy(&message).trim()))
    }

    async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.0.write_all(message).await?;
        self.0.flush().await?;
        self.answer().await
    }

    async fn announce(&mut self, kind: char, mode: u32, size: u64, name: &str) -> io::Result<()> {
        if name.contains('\n') {
            return Err(io::Error::other("SCP cannot carry a name with a line break"));
        }
        self.send(format!("{kind}{mode:04o} {size} {name}\n").as_bytes()).await
    }

    async fn file(&mut self, name: &str, mode: u32, size: u64, mut content: impl Read) -> io::Result<()> {
        self.announce('C', mode, size, name).await?;
        let mut buffer = vec![0; 32 << 10];
        let mut left = size;
        while left > 0 {
            let length = left.min(buffer.len() as u64);
            let piece = &mut buffer[..length as usize];
            content.read_exact(piece)?;
            self.0.write_all(piece).await?;
            left -= length;
        }
        self.send(&[0]).await
    }

    async fn entry(&mut self, path: &Path, depth: usize) -> io::Result<()> {
        let absolute = if path.file_name().is_some() { path.to_owned() } else { fs_err::canonicalize(path)? };
        let name = absolute.file_name().unwrap_or_default().to_string_lossy();
        let metadata = fs_err::metadata(path)?;
        if !metadata.is_dir() {
            return self.file(&name, 0o644, metadata.len(), fs_err::File::open(path)?).await;
        }
        self.announce('D', 0o755, 0, &name).await?;
        Box::pin(self.contents(path, depth + 1)).await?;
        self.send(b"E\n").await
    }

    async fn contents(&mut self, folder: &Path, depth: usize) -> io::Result<()> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other(format!("folders are nested past the limit of {MAX_DEPTH}")));
        }
        for entry in fs_err::read_dir(folder)? {
            self.entry(&entry?.path(), depth).await?;
        }
        Ok(())
    }

    /// Waits for `scp` to end, so that nothing runs a file that it still holds open.
    async fn finish(mut self) -> io::Result<()> {
        self.0.shutdown().await?;
        tokio::io::copy(&mut self.0, &mut tokio::io::sink()).await.map(drop)
    }
}
