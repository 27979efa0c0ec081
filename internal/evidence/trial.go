package evidence

// Trial is what a real server answered to dry runs about one manifest.
type Trial struct {
	// Write has no Stored if the manifest was refused.
	Write
	Answer *Answer
	// AgainstLive is true when the manifest replaces a live object, with no earlier manifest to compare it with.
	AgainstLive bool
	// Mismatch is set for a Deployment whose ReplicaSet would not match it.
	Mismatch *Mismatch
	// Pod is the refusal of the workload's pod, if PodTried.
	Pod      *Answer
	PodTried bool
}
