//! What swemill and the first process of an interactive sandbox say to each other. An order is a line
//! of JSON. Its answer is any number of frames of data, and then a frame with its ending.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

/// The files in `/swemill` that orders refer to.
pub const PRELUDE: &str = "prelude.sh";
pub const ACTION: &str = "action.sh";
pub const INPUT: &str = "input";

const DATA: u8 = b'd';
const ENDING: u8 = b'e';
/// The most that one frame holds.
pub const FRAME_BYTES: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Runs the prelude and the action, in a new shell or in a lasting one.
    Run {
        session: Option<String>,
    },
    /// Ends the command that is running. It has no answer of its own.
    Stop,
    /// Ends every other process. It has no answer either.
    Clear,
    /// Writes the input to a file, or unpacks it as a tar archive into a folder.
    Put {
        path: String,
        is_archive: bool,
    },
    Get {
        path: String,
    },
    /// Answers with these files and those in `/tmp`, in the form that `Restore` takes as its input.
    Snapshot {
        paths: Vec<Vec<u8>>,
    },
    Restore,
    Ping,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Ending {
    /// Of a command.
    pub status: u8,
    pub has_session_ended: bool,
    /// Whether the data are a tar archive of a folder.
    pub is_archive: bool,
    pub refusal: Option<Refusal>,
}

/// Why the sandbox could not do what was asked. It goes on.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub is_missing: bool,
    pub reason: String,
}

impl From<io::Error> for Ending {
    fn from(error: io::Error) -> Self {
        let is_missing = error.kind() == io::ErrorKind::NotFound;
        Self { refusal: Some(Refusal { is_missing, reason: error.to_string() }), ..Self::default() }
    }
}

/// Writes frames of data.
pub struct Frames<W>(pub W);

impl<W: Write> Frames<W> {
    fn frame(&mut self, kind: u8, content: &[u8]) -> io::Result<()> {
        self.0.write_all(&[&[kind][..], &(content.len() as u32).to_le_bytes(), content].concat())
    }

    pub fn end(&mut self, ending: &Ending) -> io::Result<()> {
        self.frame(ENDING, &serde_json::to_vec(ending)?)
    }
}

impl<W: Write> Write for Frames<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let data = &data[..data.len().min(FRAME_BYTES)];
        self.frame(DATA, data).map(|()| data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Takes the whole frames from the start of `received`, up to an ending.
pub fn read_frames(
    received: &mut Vec<u8>,
    mut take: impl FnMut(&[u8]),
) -> io::Result<Option<Ending>> {
    let (mut rest, mut ending) = (&received[..], None);
    while let Some(([kind, length @ ..], after)) =
        rest.split_first_chunk::<5>().filter(|_| ending.is_none())
    {
        let length = u32::from_le_bytes(*length) as usize;
        if length > FRAME_BYTES || ![DATA, ENDING].contains(kind) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let Some((content, after)) = after.split_at_checked(length) else { break };
        match *kind {
            DATA => take(content),
            _ => ending = Some(serde_json::from_slice(content)?),
        }
        rest = after;
    }
    received.drain(..received.len() - rest.len());
    Ok(ending)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_read_however_they_arrive_and_nonsense_is_an_error() {
        let mut frames = Frames(Vec::new());
        frames.write_all(&[7; FRAME_BYTES + 3]).unwrap();
        frames.end(&Ending { status: 3, ..Ending::default() }).unwrap();
        let (mut received, mut length, mut ending) = (Vec::new(), 0, None);
        for piece in frames.0.chunks(4099) {
            received.extend(piece);
            ending = read_frames(&mut received, |it| length += it.len()).unwrap();
        }
        assert_eq!((length, ending.unwrap().status, received.len()), (FRAME_BYTES + 3, 3, 0));
        assert!(read_frames(&mut b"d\xff\xff\xff\xff".to_vec(), |_| {}).is_err());
    }
}
