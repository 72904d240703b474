// Package route declares an HTTP route, so that the server's whole table can be listed and tested.
package route

import "net/http"

// Route is one entry of the table.
type Route struct {
	// Method and Path are as http.ServeMux reads them.
	Method, Path string
	// Public says why anyone may call the route. When it is empty, Handler must refuse a stranger.
	Public  string
	Handler http.Handler
}
