//! What the gate asks of the machine that it works on.

use std::path::PathBuf;

use anyhow::{Result, bail};
use swemill_environment::{Executor, RunPlan, TestRun, Testbed, copies_in_layers};
use swemill_task::{Isolation, LayerCopy, LayerId, ScriptRunner, Tree};

pub trait Machine: Executor {
    fn isolation(&self) -> Result<Isolation>;

    /// Warm ones may build on the solved tree's products.
    fn scripts(&self, _is_warm: bool) -> Result<Box<dyn ScriptRunner + '_>> {
        bail!("this command runs no scripts")
    }

    /// Whether two runs at once stay out of each other's way.
    fn keeps_runs_apart(&self) -> bool {
        false
    }

    /// Changes when the same tree could get another result here.
    fn fingerprint(&self) -> &str {
        ""
    }

    /// A layer's folder, if the machine has it.
    fn layer(&self, _: &LayerId) -> Option<PathBuf> {
        None
    }

    /// Reads the layers afresh, for what they hold of the project.
    fn scan_layers(&self) -> Result<LayerScan> {
        Ok(LayerScan::default())
    }

    /// Fails if a layer is not as it was built.
    fn check_layer_contents(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct LayerScan {
    pub copies: Vec<LayerCopy>,
    /// A file that is compiled from the solved tree.
    pub product: Option<String>,
}

impl Machine for Testbed<'_> {
    fn isolation(&self) -> Result<Isolation> {
        Ok(self.host.engine.isolation())
    }

    fn scripts(&self, is_warm: bool) -> Result<Box<dyn ScriptRunner + '_>> {
        Ok(Box::new(Testbed::scripts(self, is_warm)))
    }

    fn keeps_runs_apart(&self) -> bool {
        self.host.keeps_runs_apart()
    }

    fn fingerprint(&self) -> &str {
        &self.host.fingerprint
    }

    fn layer(&self, id: &LayerId) -> Option<PathBuf> {
        Some(Testbed::layer(self, id))
    }

    fn scan_layers(&self) -> Result<LayerScan> {
        Ok(LayerScan { copies: copies_in_layers(self)?, product: self.product_in_layers() })
    }

    fn check_layer_contents(&self) -> Result<()> {
        Testbed::check_layer_contents(self)
    }
}

/// For the checks that run no test.
pub struct NoSandbox;

impl Executor for NoSandbox {
    fn run(&self, _: &Tree, _: &RunPlan<'_>) -> Result<TestRun> {
        bail!("this command runs no tests")
    }
}

impl Machine for NoSandbox {
    fn isolation(&self) -> Result<Isolation> {
        bail!("this command starts no sandbox")
    }
}
