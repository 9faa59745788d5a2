package gateway

import (
	"bytes"
	"fmt"
	"net/http"
)

func (g *Gateway) metrics(x *exchange) error {
	var text bytes.Buffer
	text.WriteString("# HELP baihu_http_responses_total Responses, by the class of their status.\n# TYPE baihu_http_responses_total counter\n")
	for class := 2; class < len(g.responses); class++ {
		fmt.Fprintf(&text, "baihu_http_responses_total{class=\"%dxx\"} %d\n", class, g.responses[class].Load())
	}
	g.daemon.WriteMetrics(&text)
	x.begin(http.StatusOK, "text/plain; version=0.0.4; charset=utf-8")
	_, err := x.Write(text.Bytes())
	return err
}
