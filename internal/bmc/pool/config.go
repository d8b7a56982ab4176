package pool

import (
	"github.com/unmoor-io/unmoor/internal/bmc"
	"github.com/unmoor-io/unmoor/types/cluster"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// ConfigOf takes the content of the Secret that the options name, or nil if there is none.
func ConfigOf(address bmc.Address, options v1alpha1.DeviceOptions, credentials *cluster.Credentials) (bmc.Config, error) {
	config := bmc.Config{
		Address: address, CABundle: []byte(options.CABundle),
		InsecureSkipVerify: options.InsecureSkipVerify, AllowRSAKeyExchange: options.AllowRSAKeyExchange,
	}
	switch secret := options.CredentialsSecretName; {
	case secret == "" && address.Protocol() == bmc.AWS:
		return config, nil
	case secret == "":
		return config, bmc.Fail(bmc.InvalidSecret, "Only an aws:// address can do without credentialsSecretName.")
	case credentials == nil:
		return config, bmc.Fail(bmc.InvalidSecret, "There is no Secret %s in the device's namespace.", secret)
	case credentials.Username == "" || credentials.Password == "":
		return config, bmc.Fail(bmc.InvalidSecret, "Secret %s must have the keys username and password.", secret)
	}
	config.Username, config.Password = credentials.Username, credentials.Password
	return config, nil
}
