package forecast

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// defaultPod fills in the defaults that manifests often spell out and policies often read.
// Kubernetes' own defaulting of built-in kinds is in no library.
func defaultPod(spec *corev1.PodSpec) {
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.DNSPolicy = cmp.Or(spec.DNSPolicy, corev1.DNSClusterFirst)
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.SecurityContext = cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	spec.TerminationGracePeriodSeconds = cmp.Or(spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount), ""
	for _, c := range containersOf(spec) {
		defaultContainer(c)
	}
	mode := new(corev1.SecretVolumeSourceDefaultMode)
	for _, v := range spec.Volumes {
		switch {
		case v.Secret != nil:
			v.Secret.DefaultMode = cmp.Or(v.Secret.DefaultMode, mode)
		case v.ConfigMap != nil:
			v.ConfigMap.DefaultMode = cmp.Or(v.ConfigMap.DefaultMode, mode)
		case v.HostPath != nil:
			v.HostPath.Type = cmp.Or(v.HostPath.Type, new(corev1.HostPathUnset))
		case v.DownwardAPI != nil:
			v.DownwardAPI.DefaultMode = cmp.Or(v.DownwardAPI.DefaultMode, mode)
		case v.Projected != nil:
			v.Projected.DefaultMode = cmp.Or(v.Projected.DefaultMode, mode)
		}
	}
}

func defaultContainer(c *corev1.Container) {
	pull := corev1.PullIfNotPresent
	if name := c.Image[strings.LastIndex(c.Image, "/")+1:]; !strings.Contains(name, ":") || strings.HasSuffix(name, ":latest") {
		pull = corev1.PullAlways
	}
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, pull)
	c.TerminationMessagePath = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i, port := range c.Ports {
		c.Ports[i].Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
	}
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe == nil {
			continue
		}
		probe.TimeoutSeconds, probe.PeriodSeconds = cmp.Or(probe.TimeoutSeconds, 1), cmp.Or(probe.PeriodSeconds, 10)
		probe.SuccessThreshold, probe.FailureThreshold = cmp.Or(probe.SuccessThreshold, 1), cmp.Or(probe.FailureThreshold, 3)
		if get := probe.HTTPGet; get != nil {
			get.Path, get.Scheme = cmp.Or(get.Path, "/"), cmp.Or(get.Scheme, corev1.URISchemeHTTP)
		}
	}
	for _, env := range c.Env {
		if from := env.ValueFrom; from != nil && from.FieldRef != nil {
			from.FieldRef.APIVersion = cmp.Or(from.FieldRef.APIVersion, "v1")
		}
	}
}

// serverFilled names the fields that a server may have put in an object, and the forecast has not.
var serverFilled = strings.Fields(`
	backoffLimit clusterIP clusterIPs completionMode completions concurrencyPolicy creationTimestamp defaultMode enableServiceLinks
	failureThreshold finalizers generation internalTrafficPolicy ipFamilies ipFamilyPolicy managedFields nodePort ownerReferences parallelism
	periodSeconds podManagementPolicy preemptionPolicy priority progressDeadlineSeconds protocol replicas resourceVersion revisionHistoryLimit
	rollingUpdate scheme serviceAccount sessionAffinity storageClassName strategy successThreshold suspend targetPort timeoutSeconds
	tolerations type uid updateStrategy volumeMode volumeMounts volumes`)

func containersOf(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
