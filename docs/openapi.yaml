openapi: 3.0.3
info:
  title: baihu gateway
  version: "1"
  description: gateway.md explains pairing, the limits and what happens after a crash.
security: [{token: []}]
paths:
  /health:
    get:
      summary: Say that the gateway runs
      security: []
      responses:
        "200":
          description: It does.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [status]
                properties: {status: {type: string, enum: [ok]}}
        default: &error {$ref: "#/components/responses/Error"}
  /pair:
    post:
      summary: Exchange a pairing code for a token
      description: A wrong code is a 403. During a lockout the answer is a 429 with Retry-After.
      security: []
      parameters:
        - {name: X-Pairing-Code, in: header, required: true, schema: {type: string}}
        - {name: X-Client-Name, in: header, description: Shown by `baihu pair list`., schema: {type: string}}
      responses:
        "200":
          description: The token, which is shown only this once.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [paired, token, client]
                properties: {paired: {type: boolean}, token: {type: string}, client: {type: string}}
        default: *error
  /whatsapp:
    get:
      summary: Answer Meta's verification of the webhook
      description: A wrong token is a 403.
      security: []
      parameters:
        - {name: hub.mode, in: query, required: true, schema: {type: string, enum: [subscribe]}}
        - {name: hub.verify_token, in: query, required: true, schema: {type: string}}
        - {name: hub.challenge, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: The challenge.
          content:
            text/plain:
              schema: {type: string}
        default: *error
    post:
      summary: Take a delivery of the WhatsApp Cloud API
      description: A missing or wrong signature is a 403. While the channel is down the answer is a 503, and Meta tries again.
      security: []
      parameters:
        - {name: X-Hub-Signature-256, in: header, required: true, schema: {type: string}}
      requestBody:
        required: true
        description: At most 1 MiB.
        content:
          application/json:
            schema: {type: object}
      responses:
        "200":
          description: Its messages are stored.
          content:
            application/json:
              schema: {type: object}
        default: *error
  /webhook:
    post:
      summary: Run a turn for an automation
      parameters: [&key {$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [message]
              properties:
                message: {type: string, description: It does not count as the owner's words.}
                conversation: {type: string, description: A new one by default.}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [response, model, conversation]
                properties: {response: {type: string}, model: {type: string}, conversation: {type: string}}
        default: *error
  /v1/models:
    get:
      summary: List the one model, which is the whole agent
      responses:
        "200":
          description: OpenAI's list.
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties:
                  object: {type: string, enum: [list]}
                  data: {type: array, items: {$ref: "#/components/schemas/Model"}}
        default: *error
  /v1/models/{model}:
    get:
      summary: Describe the model
      parameters: [{name: model, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The model.
          content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}
        default: *error
  /v1/chat/completions:
    post:
      summary: Run a turn for an OpenAI client
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [messages]
              properties:
                model: {type: string}
                messages: {type: array, minItems: 1, items: {type: object, required: [role]}}
                stream: {type: boolean}
                stream_options: {type: object, properties: {include_usage: {type: boolean}}}
      responses:
        "200":
          description: OpenAI's completion, or its chunks.
          content:
            application/json:
              schema:
                type: object
                required: [id, object, created, model, choices, usage]
                properties: {object: {type: string, enum: [chat.completion]}}
            text/event-stream: {}
        default: *error
  /metrics:
    get:
      summary: Report counts in Prometheus's text format
      responses:
        "200": {description: The metrics., content: {text/plain: {}}}
        default: *error
  /api/conversations:
    get:
      summary: List conversations, the most recently used first
      parameters:
        - {name: skip, in: query, schema: {type: integer, minimum: 0}}
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 500, default: 50}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [conversations]
                properties: {conversations: {type: array, items: {$ref: "#/components/schemas/Conversation"}}}
        default: *error
  /api/conversations/{name}/messages:
    parameters: [&name {name: name, in: path, required: true, schema: {type: string, maxLength: 255}}]
    get:
      summary: List the last messages, oldest first
      parameters:
        - {name: before, in: query, description: Only messages with a lower ID., schema: {type: integer, format: int64}}
        - *limit
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [messages]
                properties: {messages: {type: array, items: {$ref: "#/components/schemas/Message"}}}
        default: *error
    post:
      summary: Send a message
      parameters: [*key]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                text: {type: string, description: What the owner typed.}
                attached: {type: string, description: Text from anywhere else.}
                images: {type: array, items: {type: string, description: "A base64 data: URL."}}
      responses:
        "202": &turn
          description: The turn of a message that is on the disk.
          content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}
        default: *error
  /api/conversations/{name}/events:
    get:
      summary: Follow a conversation
      parameters:
        - *name
        - {name: after, in: query, description: Replay the messages with a higher ID., schema: {type: integer, format: int64}}
        - {name: Last-Event-ID, in: header, description: Replaces after., schema: {type: integer, format: int64}}
      responses:
        "200":
          description: >-
            Server-sent events. The data of `message`, `turn` and `approval` has the schema of that name,
            that of `text`, `call`, `result` and `notice` is a Progress, and that of `ready` is empty.
          content: {text/event-stream: {}}
        default: *error
  /api/conversations/{name}/stop:
    post:
      summary: Stop the running turn and drop those that wait
      parameters: [*name]
      responses:
        "200":
          description: How many there were.
          content:
            application/json:
              schema: {type: object, required: [stopped], properties: {stopped: {type: integer}}}
        default: *error
  /api/turns/{id}:
    get:
      summary: Get a turn of the last seven days
      parameters: [{name: id, in: path, required: true, schema: {type: integer, format: int64}}]
      responses:
        "200": *turn
        default: *error
  /api/approvals:
    get:
      summary: List the open questions, oldest first
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [approvals]
                properties: {approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}}
        default: *error
  /api/approvals/{id}:
    post:
      summary: Answer a question
      description: One that has been answered or has expired is a 404.
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
      responses:
        "200":
          description: The answer was taken.
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        default: *error
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: A repeat gets the first request's turn. The same key with another body is a 422.
      schema: {type: string, maxLength: 255}
  responses:
    Error:
      description: An error, in OpenAI's shape.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [error]
            properties:
              error:
                type: object
                additionalProperties: false
                required: [message, type, param, code]
                properties:
                  message: {type: string}
                  type: {type: string, enum: [invalid_request_error, rate_limit_error, server_error]}
                  param: {type: string, nullable: true}
                  code: {type: string}
  schemas:
    Model:
      type: object
      additionalProperties: false
      required: [id, object, created, owned_by]
      properties: {id: {type: string}, object: {type: string}, created: {type: integer}, owned_by: {type: string}}
    Conversation:
      type: object
      additionalProperties: false
      required: [name, title, updated]
      properties:
        name: {type: string}
        title: {type: string}
        updated: {type: string, format: date-time}
        <<: &spending
          input_tokens: {type: integer}
          output_tokens: {type: integer}
          unpriced_tokens: {type: integer, description: Tokens of models whose price is not known.}
          micro_usd: {type: integer}
    Message:
      type: object
      additionalProperties: false
      required: [id, time, role, text]
      properties:
        id: {type: integer, format: int64}
        time: {type: string, format: date-time}
        role: {type: string, enum: [user, assistant, tool]}
        text: {type: string}
        images: {type: integer, description: How many it has.}
        calls:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, name, arguments]
            properties: {id: {type: string}, name: {type: string}, arguments: {type: string}}
        call_id: {type: string, description: The call that a tool's message answers.}
        failed: {type: boolean}
    Turn:
      type: object
      additionalProperties: false
      required: [id, conversation, state]
      properties:
        id: {type: integer, format: int64}
        conversation: {type: string}
        state: {type: string, enum: [waiting, running, done]}
        result:
          type: object
          additionalProperties: false
          required: [response, model, usage]
          properties:
            response: {type: string, description: Only a part of an answer if there is a failure.}
            model: {type: string}
            usage: {type: object, additionalProperties: false, properties: *spending}
            failure:
              type: object
              additionalProperties: false
              required: [code, message]
              properties:
                code:
                  type: string
                  enum: [stopped, interrupted, budget_exceeded, context_length_exceeded, model_error, turn_failed]
                message: {type: string}
                hint: {type: string}
    Progress:
      type: object
      additionalProperties: false
      required: [kind, text]
      properties:
        kind: {type: string, enum: [text, call, result, notice]}
        text: {type: string}
        call_id: {type: string}
        tool: {type: string}
        diff: {type: string}
        failed: {type: boolean}
    Approval:
      type: object
      additionalProperties: false
      required: [id, conversation, items, expires]
      properties:
        id: {type: string}
        conversation: {type: string}
        items:
          type: array
          description: The actions. One answer covers them all.
          items:
            type: object
            additionalProperties: false
            required: [tool, target, rule, reason]
            properties:
              tool: {type: string}
              target: {type: string, description: "The command, path or host."}
              diff: {type: string}
              rule: {type: string}
              reason: {type: string}
        always: {type: string, description: What the answer "always" would allow. Without it that is not offered.}
        expires: {type: string, format: date-time}
        outcome: {type: string, enum: [once, always, "no", expired]}
    Answer:
      type: object
      additionalProperties: false
      required: [answer]
      properties: {answer: {type: string, enum: [once, always, "no"]}}
