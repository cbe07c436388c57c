//! Choosing the CPU or a GPU, and moving numbers to and from it.

use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;

use burn::tensor::{Device, Tensor};
pub(crate) use driftwise_kernel::{floats, indices};
use driftwise_protocol::{DeviceChoice, Precision};

use crate::{Error, Result, kernel};

thread_local! {
    static READ_BACKS: Cell<usize> = const { Cell::new(0) };
    static READ_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Returns the bytes that this thread has read from its device.
pub fn read_bytes() -> usize {
    READ_BYTES.get()
}

/// Returns how often this thread has waited for its device. Each wait leaves a GPU idle.
pub fn read_backs() -> usize {
    READ_BACKS.get()
}

/// Where a model runs.
#[derive(Clone, Debug)]
pub struct Compute {
    pub(crate) device: Device,
    /// The device for each precision that there is, float32 first.
    devices: Vec<(Precision, Device)>,
    name: String,
    precision: Precision,
    is_hardware_gpu: bool,
    passed_over: Option<String>,
}

impl Compute {
    /// Returns the CPU, which needs no opening.
    pub fn cpu() -> Self {
        Self::new("cpu".into(), Device::flex(), kernel::cpu_has_bf16().then(Device::flex))
    }

    fn new(name: String, device: Device, bf16: Option<Device>) -> Self {
        let devices = [(Precision::Float32, device.clone())]
            .into_iter()
            .chain(bf16.map(|own| (Precision::Bf16, own)))
            .collect();
        Self {
            device,
            devices,
            name,
            precision: Precision::Float32,
            is_hardware_gpu: false,
            passed_over: None,
        }
    }

    /// Returns the CPU, with the reason why no GPU was taken.
    #[doc(hidden)]
    pub fn cpu_because(reason: String) -> Self {
        Self { passed_over: Some(reason), ..Self::cpu() }
    }

    /// Opens a device. A GPU must first get a small known answer right, as some drivers don't.
    pub async fn open(choice: DeviceChoice) -> Result<Self> {
        match choice {
            DeviceChoice::Auto => {
                Ok(Self::wgpu(false).await.unwrap_or_else(|error| Self::cpu_because(error.to_string())))
            }
            DeviceChoice::Gpu => Self::wgpu(true).await,
            DeviceChoice::Cuda => Self::cuda().await,
            _ => Ok(Self::cpu()),
        }
    }

    /// Makes the models that are loaded from now on compute in this precision, if the device can.
    pub async fn with_precision(self, precision: Precision) -> Result<Self> {
        match self.devices.iter().find(|(own, _)| *own == precision) {
            _ if precision == self.precision => Ok(self),
            Some((_, device)) => Self { device: device.clone(), precision, ..self }.checked().await,
            None => {
                Err(Error::Usage(format!("{} has no products in {precision}; choose float32", self.name)))
            }
        }
    }

    /// Returns the precisions that the device has.
    pub fn precisions(&self) -> Vec<Precision> {
        self.devices.iter().map(|(precision, _)| *precision).collect()
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Waits until the device has done all that it was given.
    #[doc(hidden)]
    pub async fn wait(&self) -> Result<()> {
        read(floats(vec![0.0], [1], &self.device)).await.map(drop)
    }

    pub(crate) fn operands(&self) -> kernel::Precision {
        if self.precision == Precision::Bf16 { kernel::Precision::Bf16 } else { kernel::Precision::Float32 }
    }

    /// Returns `cpu`, `cuda`, or `gpu` with the adapter's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    #[doc(hidden)]
    pub fn is_cpu(&self) -> bool {
        kernel::is_cpu(&self.device)
    }

    #[doc(hidden)]
    pub fn is_hardware_gpu(&self) -> bool {
        self.is_hardware_gpu
    }

    /// Returns why `auto` took the CPU, if it did.
    pub fn passed_over(&self) -> Option<&str> {
        self.passed_over.as_deref()
    }

    /// Returns how many graphics cards there are. Each API lists every card, so the longest list counts.
    #[doc(hidden)]
    #[cfg(all(feature = "gpu", not(target_family = "wasm")))]
    pub async fn cards() -> usize {
        let adapters = wgpu::Instance::default().enumerate_adapters(wgpu::Backends::PRIMARY).await;
        let infos = adapters.iter().map(wgpu::Adapter::get_info);
        let cards: Vec<_> = infos.filter(|info| info.device_type == wgpu::DeviceType::DiscreteGpu).collect();
        let beside =
            |card: &wgpu::AdapterInfo| cards.iter().filter(|other| other.backend == card.backend).count();
        cards.iter().map(beside).max().unwrap_or(0)
    }

    #[cfg(not(feature = "gpu"))]
    async fn wgpu(_: bool) -> Result<Self> {
        Err(Error::Device("this build has no GPU support; build with `--features gpu`".into()))
    }

    #[cfg(feature = "gpu")]
    async fn wgpu(allow_software: bool) -> Result<Self> {
        let opened = kernel::Gpu::open().await;
        let kernel::Gpu { adapter, float32, bf16 } =
            opened.map_err(|error| Error::Device(format!("no GPU could be opened ({error})")))?;
        let name = format!("{} {:?}", adapter.name, adapter.backend).trim().to_owned();
        let is_hardware_gpu = adapter.device_type != wgpu::DeviceType::Cpu;
        if !is_hardware_gpu && !allow_software {
            return Err(Error::Device(format!("the only GPU is a software one ({name})")));
        }
        Self { is_hardware_gpu, ..Self::new(format!("gpu ({name})"), float32, bf16) }.checked().await
    }

    #[cfg(feature = "cuda")]
    async fn cuda() -> Result<Self> {
        Self { is_hardware_gpu: true, ..Self::new("cuda".into(), Device::cuda(0), None) }.checked().await
    }

    #[cfg(not(feature = "cuda"))]
    async fn cuda() -> Result<Self> {
        Err(Error::Usage(
            "this build has no CUDA. The device `gpu` runs NVIDIA cards through Vulkan; \
             for CUDA, build with `--features cuda`"
                .into(),
        ))
    }

    async fn checked(self) -> Result<Self> {
        // The probe is a product, a broadcast and a reduction, on odd sizes.
        let probe = |device: &Device, precision| {
            let wave = |count: usize| (0..count).map(|i| (i as f32 * 0.7).sin()).collect();
            let (input, weight) =
                (floats(wave(5 * 17), [5, 17], device), floats(wave(17 * 3), [3, 17], device));
            let bias = floats(wave(3), [3], device);
            kernel::log_softmax(kernel::linear(input, weight, Some(bias), precision))
        };
        let found = read(probe(&self.device, self.operands())).await?;
        let expected = read(probe(&Device::flex(), kernel::Precision::Float32)).await?;
        let tolerance = if self.precision == Precision::Float32 { 1e-3 } else { 0.1 };
        if found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < tolerance) {
            Ok(self)
        } else {
            Err(Error::Device(format!("{self} got a small test sum wrong")))
        }
    }
}

/// Names the device, and its precision unless that is float32.
impl fmt::Display for Compute {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.precision {
            Precision::Float32 => formatter.write_str(&self.name),
            precision => write!(formatter, "{} in {precision}", self.name),
        }
    }
}

/// Copies a tensor to the host. It is always async, since a browser can't wait for its GPU.
pub(crate) async fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    READ_BACKS.set(READ_BACKS.get() + 1);
    READ_BYTES.set(READ_BYTES.get().wrapping_add(4 * tensor.shape().num_elements()));
    let failed = |error: String| Error::Device(format!("reading from the device failed: {error}"));
    let data = tensor.without_autodiff().into_data_async().await;
    let data = data.map_err(|error| failed(error.to_string()))?;
    data.try_into_vec_as().map_err(|error| failed(error.to_string()))
}

/// Runs a future, and does some work on the host when that first waits for a GPU, or else after it.
pub(crate) async fn meanwhile<T>(future: impl Future<Output = T>, work: impl FnOnce()) -> T {
    let (mut future, mut work) = (pin!(future), Some(work));
    poll_fn(|context| {
        let poll = future.as_mut().poll(context);
        work.take().into_iter().for_each(|work| work());
        poll
    })
    .await
}

pub(crate) async fn read_rows(tensor: Tensor<2>) -> Result<Vec<Vec<f32>>> {
    let [_, width] = tensor.dims();
    Ok(read(tensor).await?.chunks_exact(width).map(<[f32]>::to_vec).collect())
}

/// Copies several vectors to the host, with one wait for the device.
pub(crate) async fn read_each(vectors: Vec<Tensor<1>>) -> Result<Vec<Vec<f32>>> {
    let lengths: Vec<usize> = vectors.iter().map(|vector| vector.dims()[0]).collect();
    let mut values = read(kernel::join(vectors)).await?.into_iter();
    Ok(lengths.into_iter().map(|length| values.by_ref().take(length).collect()).collect())
}
