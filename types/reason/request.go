package reason

// Request is the outcome of the reasons that only a ContainerRecreateRequest has.
const Request Outcome = "Request"

// Reasons of a ContainerRecreateRequest. It can also end with DryRun, Paused or InvalidSetting.
const (
	Queued              Reason = "Queued"
	Recreating          Reason = "Recreating"
	Recreated           Reason = "Recreated"
	PodBusy             Reason = "PodBusy"
	PodMissing          Reason = "PodMissing"
	PodUnscheduled      Reason = "PodUnscheduled"
	PodTerminating      Reason = "PodTerminating"
	PodReplaced         Reason = "PodReplaced"
	PodFailingOver      Reason = "PodFailingOver"
	NodeNotReady        Reason = "NodeNotReady"
	UnknownContainer    Reason = "UnknownContainer"
	DuplicateContainer  Reason = "DuplicateContainer"
	NotRestartable      Reason = "NotRestartable"
	ContainerNotStarted Reason = "ContainerNotStarted"
	NoAgent             Reason = "NoAgent"
	StopFailed          Reason = "StopFailed"
	KeepsCrashing       Reason = "KeepsCrashing"
	NeverReady          Reason = "NeverReady"
	DeadlineExceeded    Reason = "DeadlineExceeded"
	Skipped             Reason = "Skipped"
)

var requestEntries = []Entry{
	{Queued, Request, "Another request runs for the pod.", nothing},
	{Recreating, Request, "The containers are being restarted.", nothing},
	{Recreated, Request, "Every container has been replaced, and is ready.", nothing},
	{PodBusy, Request, "Another request ran for the pod, and `container-recreate-concurrency` is `reject`.", "Ask again when it has completed."},
	{PodMissing, Request, "The request's namespace has no such pod.", "Check the name and the namespace."},
	{PodUnscheduled, Request, "The pod has no node yet.", "Ask again when it runs."},
	{PodTerminating, Request, "The pod is being deleted, or has finished.", nothing},
	{PodReplaced, Request, "Another pod has taken the name since the request was made.", "Ask again if the new pod needs it."},
	{PodFailingOver, Request, "The pod is being moved off a down node, or its node's failover has not ended.", nothing},
	{NodeNotReady, Request, "The pod's node is not Ready, or is gone. A remount also waits while the node has an off taint or an overdue Lease.", "Make a request again when it is back. A remount follows by itself."},
	{UnknownContainer, Request, "The pod has no container of that name.", "Use one that the message lists."},
	{DuplicateContainer, Request, "A container is named twice.", "Name it once."},
	{NotRestartable, Request, "The container's restart policy is not Always, so the kubelet might not start it again.", "Delete the pod instead."},
	{ContainerNotStarted, Request, "The container has never run, so there is nothing to restart.", "Describe the pod to see why."},
	{NoAgent, Request, "No agent on the node took the request up, or it never reported back.", "Install the chart with `agent.enabled=true`, and check the agent's pod on that node."},
	{StopFailed, Request, "The container runtime did not stop the container, or it is not that pod's.", "See the message and the agent's log."},
	{KeepsCrashing, Request, "Two new instances of the container have ended.", "See the container's logs."},
	{NeverReady, Request, "No new instance was ready ten minutes after the stop.", "Describe the pod, or give `activeDeadlineSeconds` to wait longer."},
	{DeadlineExceeded, Request, "`activeDeadlineSeconds` has passed.", "See each container's state. A stop that has begun is still finished."},
	{Skipped, Request, "Another container failed first, and the failure policy is Fail.", "See that container's reason."},
}
