// Package acceptance tests the built provider, through real terraform and tofu, on the lab's hosts.
//
// `make acceptance` runs the tests tagged acceptance, and `make test-full` also those tagged full.
package acceptance
