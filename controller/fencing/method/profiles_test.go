package method_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/unmoor-io/unmoor/controller/fencing/method"
	"github.com/unmoor-io/unmoor/datastore"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/profile"
)

const (
	uuid       = "3f2b8c1e-7d4a-4e0b-9a65-0c1d2e3f4a5b"
	azureDisks = "/subscriptions/" + uuid + "/resourceGroups/shop/providers/Microsoft.Compute/disks/"
)

type source = corev1.PersistentVolumeSource

func volumeOf(s source) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: s,
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
	}}
}

// csi takes the attributes as key=value.
func csi(driver, handle string, attributes ...string) *corev1.PersistentVolume {
	s := &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: handle, VolumeAttributes: map[string]string{}}
	for _, attribute := range attributes {
		key, value, _ := strings.Cut(attribute, "=")
		s.VolumeAttributes[key] = value
	}
	return volumeOf(source{CSI: s})
}

func many(pv *corev1.PersistentVolume) *corev1.PersistentVolume {
	pv.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	return pv
}

type treatment struct {
	method                 settings.Method
	neverDetach, needsNode bool
}

var (
	detach          = treatment{method: settings.Detach}
	detachWithNode  = treatment{method: settings.Detach, needsNode: true}
	off             = treatment{method: settings.NodeOff}
	offWithNode     = treatment{method: settings.NodeOff, needsNode: true}
	shared          = treatment{method: settings.NodeOff, neverDetach: true}
	network         = treatment{method: settings.NetworkFence}
	sharedByNetwork = treatment{method: settings.NetworkFence, neverDetach: true}
)

type sample struct {
	profile profile.Name
	want    treatment
	pv      *corev1.PersistentVolume
}

// samples are shaped as each driver makes its volumes.
var samples = []sample{
	{"AWS EBS", detach, csi("ebs.csi.aws.com", "vol-0a1b2c3d4e5f67890")},
	{"AWS EBS multi-attach", offWithNode, many(csi("ebs.csi.aws.com", "vol-0a1b2c3d4e5f67891"))},
	{"AWS EBS node-local", off, many(csi("ebs.csi.aws.com", "local-ebs://dev/xvdbz", "ebs.csi.aws.com/fsType=xfs"))},
	{"EKS Auto Mode", detach, csi("ebs.csi.eks.amazonaws.com", "vol-0a1b2c3d4e5f67892")},
	{"EKS Auto Mode multi-attach", offWithNode, many(csi("ebs.csi.eks.amazonaws.com", "vol-0a1b2c3d4e5f67893"))},
	{"GCE shared disk", detachWithNode, many(csi("pd.csi.storage.gke.io", "projects/shop/zones/us-central1-a/disks/shared"))},
	{"GCE forced attach", treatment{method: settings.None}, csi("pd.csi.storage.gke.io", "regions/us/disks/a", "force-attach=true")},
	{"GCE Persistent Disk", detach, csi("pd.csi.storage.gke.io", "projects/shop/zones/us-central1-a/disks/pvc-"+uuid)},
	{"Azure Disk", detach, csi("disk.csi.azure.com", azureDisks+"pvc-1", "skuName=Premium_LRS")},
	{"Azure Disk", detach, csi("disk.csi.azure.com", azureDisks+"pvc-2", "maxShares=1")},
	{"Azure shared disk", offWithNode, csi("disk.csi.azure.com", azureDisks+"pvc-3", "maxShares=2")},
	{"Azure shared disk", offWithNode, csi("disk.csi.azure.com", azureDisks+"pvc-4", "maxshares=10")},
	{"Azure shared disk", offWithNode, many(csi("disk.csi.azure.com", azureDisks+"pvc-5"))},
	{"OpenStack Cinder", detachWithNode, csi("cinder.csi.openstack.org", uuid)},
	{"Hetzner", detach, csi("csi.hetzner.cloud", "102345678", "fsFormatOptions=")},
	{"DigitalOcean", detach, csi("dobs.csi.digitalocean.com", uuid)},
	{"Linode", detach, csi("linodebs.csi.linode.com", "1234567-pvc0a1b2c3d4e5f")},
	{"Scaleway", detach, csi("csi.scaleway.com", "fr-par-1/"+uuid, "encrypted=false")},
	{"OCI Block Volume", detachWithNode, csi("blockvolume.csi.oraclecloud.com", "ocid1.volume.oc1.iad.abuwcljt", "attachment-type=iscsi")},
	{"IBM VPC Block", off, csi("vpc.block.csi.ibm.io", "r006-"+uuid, "iops=3000", "zone=eu-de-3")},
	{"Alibaba Disk", off, csi("diskplugin.csi.alibabacloud.com", "d-t4ni5fbafznyxqgax972", "type=cloud_essd")},
	{"vSphere block", detachWithNode, csi("csi.vsphere.vmware.com", uuid, "type=vSphere CNS Block Volume")},
	{"vSphere file", shared, csi("csi.vsphere.vmware.com", "file:"+uuid)},
	{"vSphere file", shared, many(csi("csi.vsphere.vmware.com", "fv:shop:uploads"))},
	{"vSphere file", shared, many(csi("csi.vsphere.vmware.com", uuid, "type=vSphere CNS File Volume"))},
	{"vSphere, other", off, csi("csi.vsphere.vmware.com", uuid+"-"+uuid, "type=vSphere CNS Block Volume")},
	{"Proxmox", offWithNode, csi("csi.proxmox.sinextra.dev", "dev-1/pve-4/zfs/vm-100-disk-1", "storage=zfs")},
	{"KubeVirt", off, csi("csi.kubevirt.io", "pvc-"+uuid, "bus=scsi")},
	{"Harvester block", off, csi("driver.harvesterhci.io", "pvc-"+uuid, "hostStorageClass=fast")},
	{"Harvester file", shared, many(csi("driver.harvesterhci.io", "pvc-"+uuid))},
	{"Harvester file", shared, csi("driver.harvesterhci.io", "pvc-"+uuid, "hostVolumeMode=filesystem")},
	{"PowerStore block", detach, csi("csi-powerstore.dellemc.com", uuid+"/PSabcdef0123/scsi")},
	{"PowerStore NFS", shared, csi("csi-powerstore.dellemc.com", uuid+"/PSabcdef0123/nfs")},
	{"PowerStore NFS", shared, csi("csi-powerstore.dellemc.com", "nfs-"+uuid+"/PSabcdef0123/scsi")},
	{"PowerStore, other", off, csi("csi-powerstore.dellemc.com", uuid+"/PSa/scsi:"+uuid+"/PSb")},
	{"PowerStore, other", off, csi("csi-powerstore.dellemc.com", uuid)},
	{"PowerFlex block", detach, csi("csi-vxflexos.dellemc.com", "7045c4cc20dffc0f-e6d1a2b400000003", "StoragePoolName=pool1")},
	{"PowerFlex NFS", shared, csi("csi-vxflexos.dellemc.com", "7045c4cc20dffc0f/"+uuid, "fsType=nfs")},
	{"Trident block", off, csi("csi.trident.netapp.io", "pvc-"+uuid, "protocol=block", "internalName=trident_pvc_1")},
	{"Trident file", shared, csi("csi.trident.netapp.io", "pvc-"+uuid, "protocol=file", "internalName=trident_pvc_1")},
	{"HPE block", off, csi("csi.hpe.com", "063aba3ed0a1", "accessProtocol=iscsi")},
	{"HPE NFS", shared, csi("csi.hpe.com", uuid, "nfsResources=true")},
	{"HPE NFS", shared, csi("csi.hpe.com", uuid, "accessProtocol=NFS")},
	{"Synology block", off, csi("csi.san.synology.com", uuid, "protocol=iscsi", "dsm=192.0.2.10")},
	{"Synology file", shared, csi("csi.san.synology.com", uuid, "protocol=smb", "dsm=192.0.2.10")},
	{"Ceph RBD", network, csi("rbd.csi.ceph.com", "0001-0009-rook-ceph-0000000000000002-"+uuid, "pool=replicapool")},
	{"Ceph RBD", network, csi("rook-ceph.rbd.csi.ceph.com", "0001-0009-rook-ceph-0000000000000002-"+uuid,
		"pool=replicapool", "clusterID=rook-ceph")},
	{"CephFS", sharedByNetwork, many(csi("openshift-storage.cephfs.csi.ceph.com", "0001-0009-rook-ceph-0000000000000002-"+uuid,
		"fsName=myfs"))},
	{"Ceph NFS", shared, many(csi("rook-ceph.nfs.csi.ceph.com", "0001-0009-rook-ceph-0000000000000002-"+uuid,
		"server=rook-ceph-nfs-a"))},
	{"Ceph NVMe-oF", off, csi("nvmeof.csi.ceph.com", "0001-0009-rook-ceph-0000000000000002-"+uuid, "NamespaceID=1")},
	{"Longhorn block", off, csi("driver.longhorn.io", "pvc-"+uuid, "numberOfReplicas=3", "share=false")},
	{"Longhorn share", shared, csi("driver.longhorn.io", "pvc-"+uuid, "share=True")},
	{"Longhorn share", shared, many(csi("driver.longhorn.io", "pvc-"+uuid))},
	{"Longhorn migratable", off, many(csi("driver.longhorn.io", "pvc-"+uuid, "share=true", "migratable=1"))},
	{"Mayastor", off, csi("io.openebs.csi-mayastor", uuid, "protocol=nvmf", "repl=3")},
	{"LINSTOR block", off, csi("linstor.csi.linbit.com", "pvc-"+uuid,
		"linstor.csi.linbit.com/remote-access-policy=true", "linstor.csi.linbit.com/nfs-export=")},
	{"LINSTOR NFS", shared, many(csi("linstor.csi.linbit.com", "pvc-"+uuid,
		"linstor.csi.linbit.com/nfs-export=nfs://linstor-csi-nfs:1000/pvc-1"))},
	{"NFS", shared, csi("nfs.csi.k8s.io", "192.0.2.5#export#pvc-"+uuid+"##", "server=192.0.2.5", "share=/export")},
	{"SMB", shared, csi("smb.csi.k8s.io", "smb.example/share#pvc-"+uuid+"##", "source=//smb.example/share")},
	{"AWS EFS", shared, many(csi("efs.csi.aws.com", "fs-0123abcd::fsap-0456ef"))},
	{"Azure Files", shared, csi("file.csi.azure.com", "shop#account#pvc-"+uuid+"###default")},
	{"Google Filestore", shared, many(csi("filestore.csi.storage.gke.io", "modeInstance/us-central1-a/shop/vol1",
		"ip=192.0.2.6", "volume=vol1"))},
	{"OpenStack Manila", shared, many(csi("cephfs.manila.csi.openstack.org", uuid, "shareID=1"))},
	{"JuiceFS", shared, many(csi("csi.juicefs.com", "pvc-"+uuid, "subPath=pvc-1"))},
	{"OCI File Storage", shared, many(csi("fss.csi.oraclecloud.com", "ocid1.filesystem.oc1.iad.aaaa:192.0.2.6:/export"))},
	{"OCI Lustre", shared, many(csi("lustre.csi.oraclecloud.com", "192.0.2.6@tcp:/fsname", "setupLnet=true"))},
	{"democratic-csi block", off, csi("org.democratic-csi.iscsi", "pvc-"+uuid, "node_attach_driver=iscsi", "lun=0")},
	{"democratic-csi file", shared, csi("truenas", "pvc-"+uuid, "node_attach_driver=nfs", "share=/mnt/tank")},

	{"in-tree NFS", shared, volumeOf(source{NFS: &corev1.NFSVolumeSource{Server: "nas", Path: "/export"}})},
	{"in-tree iSCSI", off, volumeOf(source{ISCSI: &corev1.ISCSIPersistentVolumeSource{
		TargetPortal: "192.0.2.7", IQN: "iqn.2001-04.com.example:disk",
	}})},
	{"in-tree Fibre Channel", off, volumeOf(source{FC: &corev1.FCVolumeSource{WWIDs: []string{"3600508b400105e21"}}})},

	// These are migrated to a CSI driver.
	{"AWS EBS", detach, volumeOf(source{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{
		VolumeID: "aws://eu-west-1a/vol-0a1b2c3d",
	}})},
	{"GCE Persistent Disk", detach, volumeOf(source{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: "data"}})},
	{"Azure Disk", detach, volumeOf(source{AzureDisk: &corev1.AzureDiskVolumeSource{
		DiskName: "data", DataDiskURI: "/subscriptions/1/resourceGroups/shop/providers/Microsoft.Compute/disks/data",
	}})},
	{"Azure Files", shared, volumeOf(source{AzureFile: &corev1.AzureFilePersistentVolumeSource{
		SecretName: "azure-storage-account-shop-secret", ShareName: "data", SecretNamespace: new("shop"),
	}})},
	{"OpenStack Cinder", detachWithNode, volumeOf(source{Cinder: &corev1.CinderPersistentVolumeSource{VolumeID: uuid}})},
	{"vSphere block", detachWithNode, volumeOf(source{VsphereVolume: &corev1.VsphereVirtualDiskVolumeSource{
		VolumePath: "[datastore1] kubevols/data.vmdk",
	}})},
}

func TestEachVolumeGetsItsProfileWhateverTheWildcardSays(t *testing.T) {
	for _, s := range samples {
		mount := cluster.Mount{Volume: datastore.TrimPersistentVolume(s.pv).Volume}
		if mount.Profile != s.profile {
			t.Errorf("%s has the profile %q, want %q", mount.Name, mount.Profile, s.profile)
		}
		for _, wildcard := range []string{"", "*=detach", "*=none"} {
			got := treatment{
				method:      method.For(mount, entries(t, wildcard)).Method,
				neverDetach: method.For(mount, entries(t, mount.Driver+"=detach")).Override == method.SharedFileSystem,
				needsNode:   profile.Named(mount.Profile).NeedsNode,
			}
			if got != s.want {
				t.Errorf("%s under %q: got %+v, want %+v", mount.Name, wildcard, got, s.want)
			}
		}
	}
}

func TestEachProfileHasASampleAndANameOfItsOwn(t *testing.T) {
	for i, p := range profile.Table {
		if !slices.ContainsFunc(samples, func(s sample) bool { return s.profile == p.Name }) {
			t.Errorf("%q has no sample", p.Name)
		}
		if slices.IndexFunc(profile.Table, func(other profile.Profile) bool { return other.Name == p.Name }) != i {
			t.Errorf("%q is there twice", p.Name)
		}
	}
}

func TestASimilarNameGetsNoProfile(t *testing.T) {
	for _, driver := range []string{
		"myrbd.csi.ceph.com", "csi.ceph.com", "rbd.csi.ceph.com.example", "my.ebs.csi.aws.com", "pxd.portworx.com",
	} {
		if got := datastore.TrimPersistentVolume(csi(driver, uuid)).Volume.Profile; got != "" {
			t.Errorf("%s has the profile %q", driver, got)
		}
	}
}
