// Get prints a URL that needs the key.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	request, _ := http.NewRequest(http.MethodGet, os.Args[1], nil)
	request.SetBasicAuth(os.Getenv("WORK_TOKEN"), "x-oauth-basic")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		log.Fatal(err)
	}
	io.Copy(os.Stdout, response.Body)
}
