//! All that the host keeps for one instance.

use std::sync::Arc;

use garboard_effect::{Code, Host, Limits, Report};
use wasmtime::{
    Engine, Result, Store, UpdateDeadline,
    component::{Resource, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::{
    cpu::Waiver,
    failure,
    held::{Budget, Charge, Held, Weight},
    jobs::Jobs,
    memory::Memory,
    operations::Caller,
    printed::Printed,
};

const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) type Handle<T> = Resource<Held<T>>;

pub(crate) struct Guest {
    /// There is none in `describe`.
    host: Option<Arc<dyn Host>>,
    wasi: WasiCtx,
    memory: Memory,
    budget: Budget,
    pub limits: Limits,
    /// WASI's resources and ours.
    pub table: ResourceTable,
    pub jobs: Jobs,
    pub stderr: Printed,
    /// For applying manifests, which within its own limits may take the host longer than a guest's `cpu`.
    pub waiver: Waiver,
    /// There is none outside an environment.
    pub caller: Option<Caller>,
    /// The result of the operation that it was started for.
    pub answer: Option<String>,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl Guest {
    pub fn store(
        engine: &Engine,
        host: Option<Arc<dyn Host>>,
        limits: Limits,
        caller: Option<Caller>,
    ) -> Store<Self> {
        let stderr = Printed::new(host.clone());
        // No folder is opened, and no variable or argument is passed on.
        let mut wasi = WasiCtx::builder();
        wasi.stdout(Printed::new(host.clone())).stderr(stderr.clone()).max_random_size(MAX_RANDOM_BYTES);
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles);
        let budget = Budget::new(limits);
        let (memory, jobs) = (Memory::new(limits), Jobs::new(budget.clone(), limits));

        let (waiver, answer) = (Waiver::default(), None);
        let guest = Self {
            host,
            wasi: wasi.build(),
            memory,
            budget,
            limits,
            table,
            jobs,
            stderr,
            waiver,
            caller,
            answer,
        };
        let mut store = Store::new(engine, guest);
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(limits.memory_bytes);
        // This count has the guest's own resources in it, and each borrow while a call lasts.
        store.set_max_component_handles(limits.handles.saturating_mul(2));
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }

    pub fn host(&self) -> Result<Arc<dyn Host>> {
        Ok(self.host.clone().ok_or_else(|| Code::Invalid.with("it may use nothing but reports"))?)
    }

    pub fn tell(&self, report: Report) -> Result<()> {
        Ok(self.host.as_ref().map_or(Ok(()), |host| host.report(report))?)
    }

    /// Makes a resource that has about `bytes` on the heap.
    pub fn open<T: Send + 'static>(&mut self, bytes: usize, value: T) -> Result<Handle<T>> {
        Ok(self.table.push(Held { charge: self.budget.charge(size_of::<T>() + bytes)?, value })?)
    }

    pub fn close<T: 'static>(&mut self, resource: Resource<T>) -> Result<()> {
        Ok(self.table.delete(resource).map(drop)?)
    }

    /// The host, and the resource to ask it about.
    pub fn ask<T: 'static>(&self, handle: &Handle<T>) -> Result<(Arc<dyn Host>, &T)> {
        Ok((self.host()?, &self.table.get(handle)?.value))
    }

    pub fn copy<T: Clone + 'static>(&self, handle: &Handle<T>) -> Result<Held<T>> {
        Ok(self.table.get(handle)?.copy()?)
    }

    pub fn copy_all<T: Clone + 'static>(&self, handles: &[Handle<T>]) -> Result<Vec<Held<T>>> {
        if handles.len() > self.limits.handles {
            return Err(failure::too_many_handles(&self.limits).into());
        }
        handles.iter().map(|handle| self.copy(handle)).collect()
    }

    /// Changes a resource in a way that costs no memory.
    pub fn edit<T: 'static>(&mut self, handle: &Handle<T>, change: impl FnOnce(&mut T)) -> Result<()> {
        change(&mut self.table.get_mut(handle)?.value);
        Ok(())
    }

    /// Charges a resource for a copy that it keeps.
    pub fn absorb<T: 'static>(&mut self, handle: &Handle<T>, copy: Charge) -> Result<()> {
        self.table.get_mut(handle)?.charge.absorb(copy);
        Ok(())
    }

    /// For a field that has nothing on the heap.
    pub fn set<T: 'static, V: Copy>(
        &mut self,
        handle: &Handle<T>,
        field: fn(&mut T) -> &mut V,
        new: V,
    ) -> Result<()> {
        self.edit(handle, |value| *field(value) = new)
    }

    pub fn replace<T: 'static, V: Weight>(
        &mut self,
        handle: &Handle<T>,
        field: fn(&mut T) -> &mut V,
        new: V,
    ) -> Result<()> {
        let Held { value, charge } = self.table.get_mut(handle)?;
        let field = field(value);
        charge.refund(field.weight());
        charge.add(new.weight())?;
        *field = new;
        Ok(())
    }

    pub fn append<T: 'static, V: Weight>(
        &mut self,
        handle: &Handle<T>,
        field: fn(&mut T) -> &mut Vec<V>,
        item: V,
    ) -> Result<()> {
        let Held { value, charge } = self.table.get_mut(handle)?;
        charge.add(size_of::<V>() + item.weight())?;
        field(value).push(item);
        Ok(())
    }
}
