//! Opens a GPU, with a compiler for each precision.

use burn::tensor::Device;
use cubecl::wgpu::wgpu::AdapterInfo;

/// One adapter. Its two devices share no tensors.
pub struct Gpu {
    pub adapter: AdapterInfo,
    /// This compiles to WGSL, as a browser does.
    pub float32: Device,
    /// This compiles to SPIR-V, and is there if the card has matrix units for bf16.
    pub bf16: Option<Device>,
}

impl Gpu {
    /// Opens the default adapter.
    pub async fn open() -> Result<Self, String> {
        let opened = Device::wgpu_options().init_with_setup_async().await;
        let (device, setup) = opened.map_err(|error| error.to_string())?;
        let adapter = setup.adapter.get_info();
        #[cfg(any(target_os = "linux", windows))]
        if let burn::backend::DispatchDevice::Cube(opened) = device.as_dispatch()
            && let client = opened.client()
            && client.name().contains("spirv")
        {
            let bf16 = super::matrix::Units::of(&client).map(|_| device.clone());
            return Ok(Self { adapter, float32: wgsl::register(&client, setup)?, bf16 });
        }
        Ok(Self { adapter, float32: device, bf16: None })
    }
}

/// CubeCL compiles to SPIR-V for every Vulkan driver, and has no switch for that. Only matrix units need it,
/// and it crashes some drivers, Mesa 22's among them. So the adapter is registered again, with WGSL's features.
#[cfg(any(target_os = "linux", windows))]
mod wgsl {
    use burn::tensor::Device;
    use cubecl::client::Client;
    use cubecl::features::{AtomicUsage, Features, Plane, TypeUsage};
    use cubecl::ir::{AddressType, ElemType, FloatKind, IntKind, Type, UIntKind};
    use cubecl::server::ServerUtilities;
    use cubecl::wgpu::{AutoCompiler, RuntimeOptions, WgpuDevice, WgpuDeviceKind, WgpuServer, WgpuSetup};
    use cubecl_common::device::{Device as _, ServiceId};
    use cubecl_server::allocator::ContiguousMemoryLayoutPolicy;

    /// The last id of an imported device. CubeCL numbers a host's own imports from zero.
    const ID: u32 = u16::MAX as u32;

    pub fn register(client: &Client, setup: WgpuSetup) -> Result<Device, String> {
        let (mut properties, limits) = (client.properties().clone(), setup.adapter.limits());
        let plane = properties.features.plane & Plane::Ops;
        properties.features = Features { plane, ..Features::default() };
        properties.register_address_type(AddressType::U32);
        let integers = [ElemType::UInt(UIntKind::U32), ElemType::Int(IntKind::I32)];
        for element in
            integers.into_iter().chain([ElemType::Index, ElemType::Float(FloatKind::F32), ElemType::Bool])
        {
            properties.register_type_usage(element, TypeUsage::all());
        }
        for element in integers {
            properties
                .register_atomic_type_usage(Type::atomic(element), AtomicUsage::LoadStore | AtomicUsage::Add);
        }
        (properties.hardware.max_vector_size, properties.hardware.min_tensor_cores_dim) = (4, None);
        properties.memory.max_page_size = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);

        let (reopened, options) = (WgpuDevice::new(WgpuDeviceKind::Existing(ID)), RuntimeOptions::default());
        let (memory, timing) = (properties.memory.clone(), properties.timing_method);
        let (utilities, captures) = ServerUtilities::init(
            ServiceId::of::<WgpuServer<AutoCompiler>>(reopened.to_id()),
            "wgpu<wgsl>",
            properties,
            client.target_properties().clone(),
            Default::default(),
            ContiguousMemoryLayoutPolicy::new(memory.alignment as usize),
        );
        let server = WgpuServer::<AutoCompiler>::new(
            memory,
            options.memory_config,
            Default::default(),
            setup.device,
            setup.queue,
            options.tasks_max,
            setup.backend,
            timing,
            utilities,
            captures,
        );
        Client::try_init(reopened.to_id(), server).map_err(|error| format!("{error:?}"))?;
        Ok(Device::new(reopened))
    }
}
