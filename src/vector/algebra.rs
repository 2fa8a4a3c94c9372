//! Choosing the device of a vector operation, its scalar operands, and the element-wise operations.

use std::sync::Arc;

use num_complex::Complex64;

use super::kernels::{Name, ONE_THREAD, TermArgument, launch, over};
use crate::Result;
use crate::device::{Buffer, Device, Gpu, Pointer, Scalar, SparseContext};
use crate::numeric::{Element, Number};

/// Runs operations on a stream of a GPU, or else on the host. An operation's vectors must be equally long.
#[derive(Clone, Copy)]
pub struct Algebra<'a> {
    pub context: &'a SparseContext,
    pub gpu: Option<&'a Arc<Gpu>>,
}

/// A scalar operand.
#[derive(Clone, Copy)]
pub enum Term<'a, T> {
    Value(T),
    /// The element at this position of a buffer, times this sign.
    At(&'a Buffer<T>, usize, f64),
}

impl<'a, T: Element> Term<'a, T> {
    pub fn real(value: f64) -> Self {
        Self::Value(T::from_complex(value.into()))
    }

    /// The first element of a buffer.
    pub fn of(buffer: &'a Buffer<T>) -> Self {
        Self::At(buffer, 0, 1.0)
    }

    pub(super) fn has_moved(&self) -> bool {
        matches!(self, Self::At(buffer, ..) if buffer.has_moved())
    }

    /// The value, if the host has it without waiting for the device.
    pub(super) fn known(self) -> Result<Option<T>> {
        match self {
            Self::At(buffer, ..) if !buffer.is_on_host() => Ok(None),
            _ => self.get().map(Some),
        }
    }

    /// The value, which is read back from the device if necessary.
    pub(super) fn get(self) -> Result<T> {
        match self {
            Self::Value(value) => Ok(value),
            Self::At(buffer, at, sign) => Ok(buffer.on_host()?[at].scaled(sign)),
        }
    }

    /// The operand as a kernel takes it: by address if only the device has it, and by value otherwise.
    pub(super) fn argument(self, gpu: &Arc<Gpu>) -> Result<TermArgument<T>> {
        match self {
            Self::At(buffer, at, sign) if !buffer.is_on_host() => {
                Ok(TermArgument { address: buffer.on_gpu(gpu)?.pointer().at(at), factor: [sign, 0.0] })
            }
            _ => self.get().map(T::to_complex).map(|z| TermArgument { address: Pointer::NULL, factor: [z.re, z.im] }),
        }
    }
}

impl<'a, T: Element> From<Scalar<'a, T>> for Term<'a, T> {
    fn from(scalar: Scalar<'a, T>) -> Self {
        match scalar {
            Scalar::Host(value) => Self::Value(value),
            Scalar::Device(scalar) => Self::of(scalar.buffer()),
        }
    }
}

/// The address of a buffer's copy on `gpu`, or null if there is no buffer.
pub(super) fn address<T: bytemuck::Pod>(buffer: Option<&Buffer<T>>, gpu: &Arc<Gpu>) -> Result<Pointer<T>> {
    buffer.map_or(Ok(Pointer::NULL), |buffer| Ok(buffer.on_gpu(gpu)?.pointer()))
}

impl<'a> Algebra<'a> {
    /// Runs on the GPU that the context names. The automatic device uses its GPU only if an operand has `moved` there.
    pub fn following(context: &'a SparseContext, moved: bool) -> Self {
        Self { context, gpu: if moved { context.started_gpu() } else { context.named_gpu() } }
    }

    /// Runs where factors on this device are.
    pub fn on(context: &'a SparseContext, device: Device) -> Self {
        Self { context, gpu: context.started_gpu().filter(|_| device != Device::Cpu) }
    }

    /// Waits for what has been queued.
    pub fn finish(self) -> Result<()> {
        self.gpu.map_or(Ok(()), |gpu| gpu.stream.synchronize())
    }

    /// y = α x + β y. An absent x counts as zero, and y is not read if β is zero.
    pub fn combine<T: Element>(
        self,
        alpha: Term<'_, T>,
        x: Option<&Buffer<T>>,
        beta: Term<'_, T>,
        y: &mut Buffer<T>,
    ) -> Result<()> {
        let zero = T::default();
        let Some(gpu) = self.gpu else {
            let (alpha, x, beta) = (alpha.get()?, x.map(Buffer::on_host).transpose()?, beta.get()?);
            for (k, y) in y.as_mut_slice()?.iter_mut().enumerate() {
                let kept = if beta == zero { zero } else { beta * *y };
                *y = x.map_or(kept, |x| kept + alpha * x[k]);
            }
            return Ok(());
        };
        let (keeps, len) = (beta.known()? != Some(zero), y.len());
        let (alpha, x, beta) = (alpha.argument(gpu)?, address(x, gpu)?, beta.argument(gpu)?);
        let y = if keeps { y.update_on_gpu(gpu) } else { y.replace_on_gpu(gpu) }?.pointer();
        // SAFETY: these are the kernel's parameters, and the vectors are equally long.
        unsafe { launch::<T>(gpu, Name::Combine, over(len), &[&alpha, &x, &beta, &y, &(len as u64)]) }
    }

    pub fn copy<T: Element>(self, x: &Buffer<T>, y: &mut Buffer<T>) -> Result<()> {
        match self.gpu {
            Some(gpu) => x.on_gpu(gpu).and_then(|x| y.replace_on_gpu(gpu)?.copy_from(x)),
            None => y.write(x.on_host()?),
        }
    }

    /// Multiplies each element by its weight, or divides it if `inverse`.
    pub fn weigh<T: Element>(self, x: &mut Buffer<T>, weights: &Buffer<f64>, inverse: bool) -> Result<()> {
        let Some(gpu) = self.gpu else {
            for (x, &weight) in x.as_mut_slice()?.iter_mut().zip(weights.on_host()?) {
                *x = T::from_complex(x.widen().scaled(if inverse { 1.0 / weight } else { weight }).to_complex());
            }
            return Ok(());
        };
        let (len, weights, x) = (x.len(), weights.on_gpu(gpu)?.pointer(), x.update_on_gpu(gpu)?.pointer());
        // SAFETY: these are the kernel's parameters, and the vectors are equally long.
        unsafe { launch::<T>(gpu, Name::Weigh, over(len), &[&x, &weights, &i32::from(inverse), &(len as u64)]) }
    }

    /// Sets a buffer of one element to a quotient. If `guarded`, a quotient that is not finite becomes zero.
    pub fn divide<T: Element>(self, [top, bottom]: [Term<'_, T>; 2], guarded: bool, to: &mut Buffer<T>) -> Result<()> {
        let Some(gpu) = self.gpu else {
            let (top, bottom) = (top.get()?.to_complex(), bottom.get()?.to_complex());
            let value =
                T::from_complex(if T::IS_COMPLEX { quotient(top, bottom) } else { (top.re / bottom.re).into() });
            return to.write(&[if guarded && !value.modulus().is_finite() { T::default() } else { value }]);
        };
        let (top, bottom, to) = (top.argument(gpu)?, bottom.argument(gpu)?, to.replace_on_gpu(gpu)?.pointer());
        // SAFETY: these are the kernel's parameters.
        unsafe { launch::<T>(gpu, Name::Divide, ONE_THREAD, &[&top, &bottom, &i32::from(guarded), &to]) }
    }
}

/// a / b, without squaring b (Smith, 1962).
fn quotient(a: Complex64, b: Complex64) -> Complex64 {
    let rotated = |z: Complex64| if b.re.abs() < b.im.abs() { Complex64::new(z.im, -z.re) } else { z };
    let (a, b) = (rotated(a), rotated(b));
    let ratio = b.im / b.re;
    Complex64::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
}
