//! Choosing the CPU or a GPU, and moving numbers to and from it.

use std::cell::Cell;

use burn::tensor::{Device, Tensor};
pub(crate) use driftwise_kernel::{floats, indices};
use driftwise_protocol::DeviceChoice;

use crate::{Error, Result};

thread_local! {
    static READ_BACKS: Cell<usize> = const { Cell::new(0) };
}

/// Returns how often this thread has waited for its device. Each wait leaves a GPU idle.
pub fn read_backs() -> usize {
    READ_BACKS.get()
}

/// Where a model runs.
#[derive(Clone, Debug)]
pub struct Compute {
    pub(crate) device: Device,
    name: String,
    passed_over: Option<String>,
}

impl Compute {
    /// Returns the CPU, which needs no opening.
    pub fn cpu() -> Self {
        Self { device: Device::flex(), name: "cpu".into(), passed_over: None }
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

    /// Returns `cpu`, `cuda`, or `gpu` with the adapter's name.
    pub fn name(&self) -> &str {
        &self.name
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
        let (device, setup) = Device::wgpu_options()
            .init_with_setup_async()
            .await
            .map_err(|error| Error::Device(format!("no GPU could be opened ({error})")))?;
        let adapter = setup.adapter.get_info();
        let name = format!("{} {:?}", adapter.name, adapter.backend).trim().to_owned();
        if adapter.device_type == wgpu::DeviceType::Cpu && !allow_software {
            return Err(Error::Device(format!("the only GPU is a software one ({name})")));
        }
        Self { device, name: format!("gpu ({name})"), passed_over: None }.checked().await
    }

    #[cfg(feature = "cuda")]
    async fn cuda() -> Result<Self> {
        Self { device: Device::cuda(0), name: "cuda".into(), passed_over: None }.checked().await
    }

    #[cfg(not(feature = "cuda"))]
    async fn cuda() -> Result<Self> {
        Err(Error::Usage(
            "this build has no CUDA. The device `gpu` runs NVIDIA cards through Vulkan; \
             for CUDA, build with `--features cuda`"
                .into(),
        ))
    }

    #[cfg(any(feature = "gpu", feature = "cuda"))]
    async fn checked(self) -> Result<Self> {
        // The probe is a product, a broadcast and a reduction, on odd sizes.
        let probe = |device: &Device| {
            let wave = |count: usize| (0..count).map(|i| (i as f32 * 0.7).sin()).collect();
            let (input, weight) =
                (floats(wave(5 * 17), [5, 17], device), floats(wave(17 * 3), [17, 3], device));
            let product = burn::tensor::module::linear(input, weight, Some(floats(wave(3), [3], device)));
            burn::tensor::activation::log_softmax(product, 1)
        };
        let (found, expected) = (read(probe(&self.device)).await?, read(probe(&Device::flex())).await?);
        if found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-3) {
            Ok(self)
        } else {
            Err(Error::Device(format!("{} got a small test sum wrong", self.name)))
        }
    }
}

/// Copies a tensor to the host. It is always async, since a browser can't wait for its GPU.
pub(crate) async fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    READ_BACKS.set(READ_BACKS.get() + 1);
    let failed = |error: String| Error::Device(format!("reading from the device failed: {error}"));
    let data = tensor.without_autodiff().into_data_async().await;
    let data = data.map_err(|error| failed(error.to_string()))?;
    data.try_into_vec_as().map_err(|error| failed(error.to_string()))
}

pub(crate) async fn read_rows(tensor: Tensor<2>) -> Result<Vec<Vec<f32>>> {
    let [_, width] = tensor.dims();
    Ok(read(tensor).await?.chunks_exact(width).map(<[f32]>::to_vec).collect())
}
