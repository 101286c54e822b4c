//! The Job and the ConfigMap, as Kubernetes takes them. The pods pass the baseline Pod Security level.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use swemill_sandbox::pod::{self, KEEP, SHARED, SLOTS, TRUST, VOLUME, WRITABLE};

use crate::image::Ready;
use crate::settings::RUN;
use crate::{Cluster, Place, PodArguments};

/// The hidden command that a pod's worker runs.
pub const WORK: &str = "work-here";
/// A worker exits with this if no other pod would fare better.
pub const SETTLED: u8 = 3;
/// How often a pod that fails is started again, before its order is split. An eviction counts, since
/// the order can be its cause.
const RETRIES: usize = 2;
const STORE: &str = "/store";
/// A Job whose command was never repeated is removed a day after its end.
const ABANDONED_SECONDS: usize = 86_400;

impl Cluster<'_> {
    fn labels(&self) -> Value {
        json!({ "app.kubernetes.io/name": "swemill", RUN: self.run })
    }

    fn settings_name(&self) -> String {
        format!("swemill-{}", self.run)
    }

    /// With no name server, a test cannot reach the network by accident.
    pub(crate) fn config_map(&self) -> Result<Value> {
        let certificates = swemill_sandbox::certificates().map(fs::read_to_string).transpose()?;
        Ok(json!({
            "apiVersion": "v1", "kind": "ConfigMap", "immutable": true,
            "metadata": { "name": self.settings_name(), "labels": self.labels() },
            "data": {
                "resolv.conf": "nameserver 127.0.0.1\n",
                "certificates.pem": certificates.unwrap_or_default(),
            },
        }))
    }

    fn security(capabilities: &[&str]) -> Value {
        json!({
            "runAsUser": 0, "runAsGroup": 0, "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"], "add": capabilities },
        })
    }

    /// It alone has the store and the secrets, and it runs nothing of the repository's.
    fn worker(&self, image: &Ready, batch: &str) -> Result<Value> {
        let settings = &self.settings;
        let place = if settings.claim.is_some() {
            Place::Folder(STORE.into())
        } else {
            settings.place.clone()
        };
        let mut mounts = vec![
            json!({ "name": "work", "mountPath": VOLUME }),
            json!({ "name": "settings", "mountPath": "/settings" }),
        ];
        mounts
            .extend(settings.claim.iter().map(|_| json!({ "name": "store", "mountPath": STORE })));
        let (certificates, cache) = ("/settings/certificates.pem", format!("{VOLUME}/cache"));
        let variables = [
            ("SWEMILL_CACHE", &*cache),
            ("HOME", &cache),
            // The root is read-only, and SQLite needs a file for what outgrows its memory.
            ("TMPDIR", VOLUME),
            ("SSL_CERT_FILE", certificates),
            ("GIT_SSL_CAINFO", certificates),
        ];
        Ok(json!({
            "name": "worker", "image": image.name, "command": image.command,
            "args": [WORK, serde_json::to_string(&PodArguments { place, batch: batch.to_owned() })?],
            "env": variables.map(|(name, value)| json!({ "name": name, "value": value })),
            "envFrom": Vec::from_iter(settings.secrets.iter().map(|it| json!({ "secretRef": { "name": it } }))),
            "resources": { "requests": { "cpu": settings.cpu, "memory": settings.memory }, "limits": { "memory": settings.memory_limit } },
            "securityContext": Self::security(&["CHOWN", "DAC_OVERRIDE", "FOWNER"]),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": mounts,
        }))
    }

    /// The worker's requests stand for the whole pod.
    fn slot(&self, image: &Ready, number: usize) -> Value {
        let own = WRITABLE.iter().chain([&SHARED]).map(|it| {
            json!({ "name": "work", "mountPath": format!("/{it}"), "subPath": format!("{}/{it}", pod::folder(number)), "readOnly": *it == SHARED })
        });
        let fixed = json!({ "name": "settings", "mountPath": "/etc/resolv.conf", "subPath": "resolv.conf", "readOnly": true });
        let trust = self.settings.trusts_network_policy.then_some(TRUST);
        json!({
            "name": slot_name(number), "image": image.name, "command": image.command, "args": Vec::from_iter([KEEP].into_iter().chain(trust)),
            "resources": { "requests": { "cpu": "0", "memory": "0" }, "limits": { "memory": self.settings.memory_limit } },
            "securityContext": Self::security(&[]),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": Vec::from_iter(own.chain([fixed])),
        })
    }

    /// `sets_up` says whether its pods need the package indexes.
    pub(crate) fn job(
        &self,
        name: &str,
        (image, sets_up): &(Ready, bool),
        count: usize,
        parallelism: usize,
    ) -> Result<Value> {
        let (settings, mut labels) = (&self.settings, self.labels());
        labels["swemill/network"] = json!(if *sets_up { "set-up" } else { "store" });
        let mut volumes = vec![
            json!({ "name": "work", "emptyDir": {} }),
            json!({ "name": "settings", "configMap": { "name": self.settings_name() } }),
        ];
        volumes.extend(
            settings
                .claim
                .iter()
                .map(|it| json!({ "name": "store", "persistentVolumeClaim": { "claimName": it } })),
        );
        let containers = [self.worker(image, &self.key(name))?]
            .into_iter()
            .chain((0..SLOTS).map(|it| self.slot(image, it)));
        let pod = json!({
            "restartPolicy": "Never", "terminationGracePeriodSeconds": 5,
            "automountServiceAccountToken": false, "enableServiceLinks": false,
            "serviceAccountName": settings.service_account,
            "securityContext": { "seccompProfile": { "type": "RuntimeDefault" } },
            "nodeSelector": settings.node_selector, "runtimeClassName": settings.runtime_class,
            "tolerations": Vec::from_iter(settings.tolerations.iter().map(|it| json!({ "key": it, "operator": "Exists" }))),
            "imagePullSecrets": Vec::from_iter(settings.pull_secrets.iter().map(|it| json!({ "name": it }))),
            "containers": Vec::from_iter(containers), "volumes": volumes,
        });
        // EKS gives a role's token to every container that is not named here.
        let slots = Vec::from_iter((0..SLOTS).map(slot_name)).join(",");
        let annotations = json!({ "eks.amazonaws.com/skip-containers": slots });
        Ok(json!({
            "apiVersion": "batch/v1", "kind": "Job",
            "metadata": { "name": name, "labels": self.labels() },
            "spec": {
                "completionMode": "Indexed", "completions": count, "parallelism": parallelism,
                "backoffLimitPerIndex": RETRIES, "ttlSecondsAfterFinished": ABANDONED_SECONDS,
                "podFailurePolicy": { "rules": [
                    { "action": "FailJob", "onExitCodes": { "containerName": "worker", "operator": "In", "values": [SETTLED] } },
                ]},
                "template": { "metadata": { "labels": labels, "annotations": annotations }, "spec": pod },
            },
        }))
    }
}

fn slot_name(number: usize) -> String {
    format!("slot-{number}")
}
