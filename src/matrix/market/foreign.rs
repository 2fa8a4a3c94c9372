//! Naming the formats that are not read, each with the way to convert it.

/// Where a tar archive has its signature.
const TAR_MAGIC: std::ops::Range<usize> = 257..262;

/// The numbers that start PETSc's files of a matrix and of a vector, in 32 or 64 bits.
const PETSC_MATRIX: [u8; 4] = 1_211_216_u32.to_be_bytes();
const PETSC_VECTOR: [u8; 4] = 1_211_214_u32.to_be_bytes();

pub const SPREADSHEET: &str = "a spreadsheet: save its sheet as CSV, or in Python run \
    `import numpy, pandas; numpy.save('b.npy', pandas.read_excel(FILE, header=None).to_numpy(float))`";

/// What a file with this start is, and what to do about it, if it is of a known format that is not read.
pub fn kind(head: &[u8]) -> Option<&'static str> {
    let petsc = head.strip_prefix(&[0; 4]).unwrap_or(head);
    Some(match head {
        _ if head.get(TAR_MAGIC) == Some(b"ustar") && head.contains(&0) => "a tar archive: unpack it first",
        _ if head.starts_with(b"MATLAB 7.3 MAT-file") => {
            "a MATLAB .mat file of version 7.3: in MATLAB run `save('A.mat', 'A', '-v7')`, and then in Python \
             `import scipy; scipy.io.mmwrite('A.mtx', scipy.io.loadmat('A.mat')['A'])`"
        }
        _ if head.starts_with(b"MATLAB 5.0 MAT-file") => {
            "a MATLAB .mat file: in Python run `import scipy; scipy.io.mmwrite('A.mtx', scipy.io.loadmat(FILE)['A'])`"
        }
        _ if head.starts_with(b"\x89HDF\r\n\x1a\n") => {
            "an HDF5 file: in Python run `import h5py, numpy; numpy.save('b.npy', h5py.File(FILE)['b'])` for an array, or for the arrays of CSR \
             `import h5py, scipy; f = h5py.File(FILE); scipy.io.mmwrite('A.mtx', scipy.sparse.csr_array((f['data'], f['indices'], f['indptr'])))`"
        }
        _ if petsc.starts_with(&PETSC_MATRIX) => {
            "a PETSc binary matrix: with PETSc's lib/petsc/bin on Python's path, run \
             `import scipy, PetscBinaryIO as p; scipy.io.mmwrite('A.mtx', p.PetscBinaryIO().readBinaryFile(FILE, mattype='scipy.sparse')[0])`"
        }
        _ if petsc.starts_with(&PETSC_VECTOR) => {
            "a PETSc binary vector: with PETSc's lib/petsc/bin on Python's path, run \
             `import numpy, PetscBinaryIO as p; numpy.save('b.npy', p.PetscBinaryIO().readBinaryFile(FILE)[0])`"
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => SPREADSHEET,
        _ if head.starts_with(b"Octave-1-") => "in Octave's binary format: in Octave run `save -text A.txt A`",
        [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "compressed, but not by gzip: unpack it first"
        }
        // The oldest MAT-files have no signature: a type under 256 is followed by the sizes, a flag for complex values, and
        // the length of a name.
        [_, 0, 0, 0, _, _, _, _, _, _, _, _, 0 | 1, 0, 0, 0, 2..=64, 0, 0, 0, b'A'..=b'z', ..] => {
            "a MATLAB .mat file of version 4: in Python run `import scipy; scipy.io.mmwrite('A.mtx', scipy.io.loadmat(FILE)['A'])`"
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => {
            "UTF-16: save it as UTF-8 or ASCII"
        }
        _ => return None,
    })
}
