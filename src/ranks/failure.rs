//! One rank's error as bytes, from which every rank makes the same error.

use bytemuck::{bytes_of, pod_read_unaligned};

use crate::{Error, ErrorKind, Memory};

const KINDS: [ErrorKind; 4] = [ErrorKind::Numerical, ErrorKind::Input, ErrorKind::Resource, ErrorKind::Cancelled];
const MEMORIES: [Memory; 3] = [Memory::Host, Memory::Pinned, Memory::Device];

/// The kind, and for a lack of memory which memory, the bytes needed and the bytes free. `ABSENT` stands for nothing.
type Head = [u64; 4];
const ABSENT: u64 = u64::MAX;

fn position<V: PartialEq>(list: &[V], value: V) -> u64 {
    list.iter().position(|known| *known == value).expect("the list is complete") as u64
}

pub fn encode(error: &Error) -> Vec<u8> {
    let kind = position(&KINDS, error.kind());
    let head: Head = match *error {
        Error::OutOfMemory { memory, needed, free } => {
            [kind, position(&MEMORIES, memory), needed, free.unwrap_or(ABSENT)]
        }
        _ => [kind, ABSENT, 0, 0],
    };
    [bytes_of(&head), error.to_string().as_bytes()].concat()
}

/// Programs act on a cancellation and on a lack of memory, so those keep their variants.
pub fn decode(rank: usize, bytes: &[u8]) -> Error {
    let (head, message) = bytes.split_at(size_of::<Head>());
    let [kind, memory, needed, free]: Head = pod_read_unaligned(head);
    match (KINDS[kind as usize], MEMORIES.get(memory as usize)) {
        (ErrorKind::Cancelled, _) => Error::Cancelled,
        (_, Some(&memory)) => Error::OutOfMemory { memory, needed, free: Some(free).filter(|&free| free != ABSENT) },
        (kind, None) => Error::OnRank { rank, kind, message: String::from_utf8_lossy(message).into() },
    }
}
