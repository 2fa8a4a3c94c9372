//! The one owner of a solver's current values.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use super::gather::DeviceValues;
use crate::Result;
use crate::device::{
    Columns, DeviceBuffer, DeviceGather, Gpu, Place, Source, SparseContext, SparseMatrix, get_or_make,
};
use crate::matrix::{Assembled, Gather, Pattern, bytes, filled};
use crate::numeric::Element;
use crate::ranks::RowBlocks;

/// A shorter map from entries to slots takes under a millisecond to send to a GPU.
const WORTH_SENDING_AHEAD: usize = 500_000;

/// The current values of a solver's matrix, slot by slot, wherever they are.
///
/// Back ends only borrow them, so replacing, dropping or cancelling a back end cannot lose them. Once a back end on a
/// GPU has asked for them, new values go straight there, and the host gets a copy only when something asks for one.
pub struct Values<T> {
    /// The copy on a GPU, which is always current. Its address never changes, since recorded graphs hold it.
    device: Option<DeviceValues<T>>,
    /// The map from the caller's entries to slots, if it was sent to the GPU before the values.
    sent_map: OnceLock<DeviceGather>,
    /// Whether a back end is to follow the next analysis. An analysis alone must allocate nothing on a GPU.
    pub expects_backend: bool,
    /// The copy on the host, which is current if it is there at all.
    host: OnceLock<Vec<T>>,
    /// How many times the values were replaced. At 0 they are the uploaded ones.
    version: u64,
    /// Whether the latest values came from the host.
    came_from_host: bool,
    pub matrix: SparseMatrix<T>,
    /// The other ranks' rows, if the matrix holds only this rank's. Methods that involve them are then collective.
    pub blocks: Option<Arc<RowBlocks>>,
    /// This rank's rows of the transpose, once they have been asked for.
    transposed: OnceLock<Assembled<T>>,
    /// The solver's context, whose threads and stream all work on the values uses.
    pub context: SparseContext,
}

impl<T: Element> Values<T> {
    /// Starts with the values that the matrix was uploaded with.
    pub fn new(context: &SparseContext, matrix: SparseMatrix<T>) -> Self {
        Self {
            device: None,
            sent_map: OnceLock::new(),
            expects_backend: false,
            host: OnceLock::new(),
            version: 0,
            came_from_host: false,
            matrix,
            blocks: None,
            transposed: OnceLock::new(),
            context: context.clone(),
        }
    }

    /// A copy for another stream of the same context. No work on the values may be queued.
    pub fn fork(&self, context: &SparseContext) -> Result<Self> {
        let device = self.device.as_ref().map(|device| device.fork(context.required_gpu()?)).transpose()?;
        let host = self.host.get().filter(|_| device.is_none()).map(|slots| Columns::from(slots).to_vec());
        let host = host.transpose()?.map_or_else(OnceLock::new, OnceLock::from);
        Ok(Self { device, host, version: self.version, ..Self::new(context, self.matrix.clone()) })
    }

    /// The matrix with a copy of the current values, which stay on their device.
    pub fn to_matrix(&self) -> Result<SparseMatrix<T>> {
        let mut matrix = self.matrix.clone();
        if self.version > 0 {
            let mut slots = self.context.zeros(matrix.entries());
            match &self.device {
                Some(device) => slots.replace_on_gpu(device.slots.gpu())?.copy_from(&device.slots)?,
                None => slots.write(self.on_host()?)?,
            }
            matrix.put_values(slots);
        }
        Ok(matrix)
    }

    /// The values on a GPU, if that is their home.
    pub fn on_gpu(&self) -> Option<&DeviceBuffer<T>> {
        self.device.as_ref().map(|device| &device.slots)
    }

    /// The pattern, the map from the caller's entries to slots, and the uploaded values.
    pub fn assembled(&self) -> &Assembled<T> {
        self.matrix.host()
    }

    pub fn pattern(&self) -> &Arc<Pattern> {
        &self.assembled().pattern
    }

    /// The pattern of all ranks' rows, which is the one to analyse.
    pub fn whole_pattern(&self) -> &Arc<Pattern> {
        self.blocks.as_ref().map_or_else(|| self.pattern(), |blocks| &blocks.pattern)
    }

    /// The row and the column under which the caller gave a slot of the whole pattern.
    pub fn given_place(&self, slot: usize) -> (usize, usize) {
        self.blocks.as_ref().map_or_else(|| self.assembled().given_place(slot), |blocks| blocks.pattern.locate(slot))
    }

    /// The rows that this rank has values for.
    pub fn own_rows(&self) -> Range<usize> {
        self.blocks.as_ref().map_or(0..self.matrix.rows(), |blocks| blocks.own_rows())
    }

    /// Fills in the other ranks' rows of a vector.
    pub fn complete<V: Pod>(&self, vector: &mut [V]) -> Result<()> {
        self.blocks.iter().try_for_each(|blocks| blocks.complete(vector))
    }

    /// This rank's rows of the transpose, if there are other ranks.
    pub fn own_rows_of_transpose(&self) -> Result<Option<&Assembled<T>>> {
        let transpose = |blocks: &RowBlocks| blocks.transpose(self.pattern(), self.on_host()?);
        self.blocks.as_ref().map(|blocks| get_or_make(&self.transposed, || transpose(blocks))).transpose()
    }

    /// Drops that transpose, which after a failure only some ranks may have.
    pub fn forget_transpose(&mut self) {
        self.transposed.take();
    }

    /// A number that changes whenever the values do. It is 0 for the uploaded ones.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Takes new values in the caller's order. On the host it uses the context's threads if `threaded`, and on a GPU it
    /// only queues the work. After an error the values are unspecified.
    pub fn set(&mut self, given: Columns<'_, T>, threaded: bool) -> Result<()> {
        (self.version, self.came_from_host) = (self.version + 1, given.is_on_host());
        self.forget_transpose();
        if let Some(device) = &mut self.device {
            self.host.take();
            return device.set(given.data);
        }
        let (matrix, copy) = (self.matrix.host(), (!given.is_on_host()).then(|| given.to_vec()).transpose()?);
        let given = if let Place::Host(given) = given.data { given } else { copy.as_deref().unwrap_or_default() };
        let mut slots = self.host.take().map_or_else(|| filled(T::default(), matrix.values.len()), Ok)?;
        match threaded {
            true => self.context.on_threads(|| matrix.gather_values(given, &mut slots)),
            false => matrix.gather_part(given, 0, &mut slots),
        }
        self.host = slots.into();
        Ok(())
    }

    /// Lends the values on the host, after downloading them if only a GPU has them.
    pub fn on_host(&self) -> Result<&[T]> {
        match (self.host.get(), &self.device) {
            (Some(slots), _) => Ok(slots),
            (None, Some(device)) if self.version > 0 => {
                Ok(device.slots.to_vec().map(|v| self.host.get_or_init(|| v))?)
            }
            (None, _) => Ok(&self.assembled().values),
        }
    }

    /// A copy in the caller's order.
    pub fn as_given(&self) -> Result<Vec<T>> {
        let mut given = filled(T::default(), self.assembled().given)?;
        self.assembled().spread_values(self.on_host()?, &mut given);
        Ok(given)
    }

    /// Lends a copy on the host that may be written to. The borrower must restore it.
    pub fn on_host_mut(&mut self) -> Result<&mut [T]> {
        if self.host.get().is_none() {
            self.host = Columns::from(self.on_host()?).to_vec()?.into();
        }
        Ok(self.host.get_mut().expect("the copy was just made"))
    }

    /// Makes the host the home of the values, and frees the copy on the GPU.
    pub fn move_to_host(&mut self) -> Result<()> {
        self.on_host_mut()?;
        (self.device, self.sent_map) = (None, OnceLock::new());
        Ok(())
    }

    /// A job that does the slow part of [`move_to_gpu`](Self::move_to_gpu) ahead, on any thread. If it fails, that call
    /// tries again.
    pub fn map_sender<'a>(&'a self, gpu: &'a Arc<Gpu>) -> impl FnOnce() + Send + 'a {
        let needed = self.expects_backend && self.device_bytes() == 0 && self.blocks.is_none();
        let wanted = |map: &&Gather| needed && map.sources.len() >= WORTH_SENDING_AHEAD;
        let (map, sent) = (self.assembled().gather.as_ref().filter(wanted), &self.sent_map);
        move || map.into_iter().flat_map(|map| DeviceGather::new(gpu, map)).for_each(|map| drop(sent.set(map)))
    }

    /// Makes the solver's GPU the home of the values, and lends them there for as long as it is. Any `program` in `T`
    /// that has the kernel `gather_values` will do.
    pub fn move_to_gpu(&mut self, gpu: &Arc<Gpu>, program: &Source) -> Result<DeviceBuffer<T>> {
        if let Some(device) = &self.device {
            return Ok(device.slots.share());
        }
        let mut device = DeviceValues::new(gpu, self.matrix.host(), self.sent_map.take(), program)?;
        if self.version == 0 && self.matrix.bytes_on(gpu) > 0 {
            device.slots.copy_from(&self.matrix.on_gpu(gpu)?.values)?;
        } else {
            device.slots.write(self.on_host()?)?;
        }
        if self.came_from_host {
            // A second refactorization must allocate nothing, although the first one's values did not pass this way.
            device.reserve_for_host(self.assembled().given)?;
        }
        Ok(self.device.insert(device).slots.share())
    }

    /// The memory held on a GPU.
    pub fn device_bytes(&self) -> u64 {
        self.device.as_ref().map_or(0, DeviceValues::bytes) + self.sent_map.get().map_or(0, DeviceGather::bytes)
    }

    /// The memory held on the host, without the uploaded matrix.
    pub fn host_bytes(&self) -> u64 {
        bytes::<T>(self.host.get().map_or(0, Vec::len))
    }
}
