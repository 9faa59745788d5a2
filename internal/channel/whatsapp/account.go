package whatsapp

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"baihu/internal/channel"
	"baihu/internal/channel/api"
)

func (s *Service) ownNumber(ctx context.Context) (string, error) {
	var phone struct {
		Number string `json:"display_phone_number"`
	}
	err := s.call(ctx, http.MethodGet, s.config.Text(phoneNumberID), "", api.Request{}, &phone)
	return phone.Number, err
}

// Check implements [channel.Service].
func (s *Service) Check(ctx context.Context) (channel.Report, error) {
	own, err := s.ownNumber(ctx)
	if err != nil {
		return channel.Report{}, err
	}
	report := channel.Report{Bot: own, Link: "https://wa.me/" + number(own) + "?text="}
	if _, subscribed, err := s.subscription(ctx); err != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("whether the app is subscribed to the business account's messages could not be checked, "+
			"for which the token needs whatsapp_business_management: %v", err))
	} else if !subscribed {
		report.Problems = append(report.Problems, "the app is not subscribed to the business account, so no message reaches its webhook; `baihu channel add whatsapp` subscribes it")
	}
	return report, nil
}

// subscription learns the number's business account and the token's app from the report on the number's health,
// so that the owner need not look them up.
func (s *Service) subscription(ctx context.Context) (account string, subscribed bool, _ error) {
	var phone struct {
		Health struct {
			Entities []struct {
				ID   string
				Type string `json:"entity_type"`
			}
		} `json:"health_status"`
	}
	if err := s.call(ctx, http.MethodGet, s.config.Text(phoneNumberID), "?fields=health_status", api.Request{}, &phone); err != nil {
		return "", false, err
	}
	ids := map[string]string{}
	for _, entity := range phone.Health.Entities {
		ids[entity.Type] = entity.ID
	}
	if ids["WABA"] == "" || ids["APP"] == "" {
		return "", false, errors.New("the number's account and app were not named")
	}
	var apps struct {
		Data []struct {
			App struct{ ID string } `json:"whatsapp_business_api_data"`
		}
	}
	err := s.call(ctx, http.MethodGet, ids["WABA"], "/subscribed_apps", api.Request{}, &apps)
	for _, entry := range apps.Data {
		subscribed = subscribed || entry.App.ID == ids["APP"]
	}
	return ids["WABA"], subscribed, err
}

// Subscribe implements [channel.Subscriber]. To subscribe again would remove an address that the owner has set for the account.
func (s *Service) Subscribe(ctx context.Context) error {
	account, subscribed, err := s.subscription(ctx)
	if subscribed || err != nil {
		return err
	}
	return s.call(ctx, http.MethodPost, account, "/subscribed_apps", api.Request{}, nil)
}
