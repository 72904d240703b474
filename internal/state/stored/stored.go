// Package stored holds the types of what approvebot remembers. Their queries are in
// package state, so that code which only decides can use them without a database.
package stored
