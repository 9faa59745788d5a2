package audit

import (
	"bytes"
	"testing"

	"baihu/internal/store"
)

func TestR1TheSealCoversNameBasisAndApprover(t *testing.T) {
	records := []store.Record{{}, {Name: "x"}, {AllowedBy: "x"}, {Approver: "x"}}
	for i, one := range records {
		for _, other := range records[:i] {
			if bytes.Equal(seal(nil, nil, one), seal(nil, nil, other)) {
				t.Errorf("%+v can be changed to %+v unseen", one, other)
			}
		}
	}
}
