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
                properties:
                  response: {type: string, description: "The model's answer, followed by the notices."}
                  model: {type: string}
                  conversation: {type: string}
                  notices: &notices {type: array, items: {type: string}, description: "What baihu itself has to tell, such as that it holds a file, or an outside change that ran unasked."}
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
        - {name: name, in: query, description: "Only these, in any order.", schema: {type: array, items: {type: string}}}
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
  /api/conversations/{name}:
    parameters: [&name {name: name, in: path, required: true, schema: {type: string, maxLength: 255}}]
    patch:
      summary: Change a conversation's title
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [title], properties: {title: {type: string}}}}}
      responses: &done
        "200": {description: It is done., content: {application/json: {schema: {type: object}}}}
        default: *error
    delete:
      summary: Erase a conversation
      description: While a turn runs in it, this is a 409 with the code conversation_busy.
      responses: &removed
        "200":
          description: It is gone.
          content:
            application/json:
              schema: {type: object, required: [removed], properties: {removed: {type: boolean}}}
        default: *error
  /api/conversations/{name}/messages:
    parameters: [*name]
    get:
      summary: List the last messages, oldest first
      parameters:
        - {name: before, in: query, description: Only messages with a lower ID., schema: {type: integer, format: int64}}
        - {name: after, in: query, description: The first with a higher ID instead., schema: {type: integer, format: int64}}
        - &parsed {name: parsed, in: query, description: "Gives messages their blocks, attached, ending and keys.", schema: {type: boolean}}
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
                steer: {type: boolean, description: "It joins a running turn whose own message had this set, if that takes another step. Otherwise it waits."}
                images: {type: array, description: Pictures that are only shown to the model., items: {type: string, description: "A base64 data: URL."}}
                files:
                  type: array
                  maxItems: 100
                  description: They are saved in the workspace. The model is also shown the pictures among them, and the start of each document.
                  items:
                    type: object
                    required: [name, data]
                    properties: {name: {type: string}, data: {type: string, description: In base64.}}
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
        - *parsed
        - {name: Last-Event-ID, in: header, description: Replaces after., schema: {type: integer, format: int64}}
      responses:
        "200":
          description: >-
            Server-sent events. The data of `message`, `turn`, `approval` and, if parsed, `ending` has the schema of
            that name, that of `text`, `call`, `output`, `result` and `notice` is a Progress, and that of `ready` is empty.
          content: {text/event-stream: {}}
        default: *error
  /api/conversations/{name}/stop:
    post:
      summary: Stop the running turn and drop those that wait
      parameters: [*name, {name: turn, in: query, description: Stops only this one., schema: {type: integer, format: int64}}]
      responses:
        "200":
          description: How many there were.
          content:
            application/json:
              schema: {type: object, required: [stopped], properties: {stopped: {type: integer}}}
        default: *error
  /api/conversations/{name}/retry:
    post:
      summary: Send the last message again if nothing came of it, or else "Continue."
      parameters: [*name, *key]
      responses:
        "202": *turn
        default: *error
  /api/conversations/{name}/settle:
    post:
      summary: Find the turn of a message whose response was lost
      description: A 404 says that the message has not arrived, and that it is refused if it still does.
      parameters: [*name]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [key], properties: {key: {type: string, description: Its Idempotency-Key.}}}}}
      responses:
        "200": *turn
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
  /:
    get:
      summary: Get the console
      security: []
      responses: &file
        "200": {description: The file., content: {"*/*": {}}}
        "304": {description: It has the ETag that If-None-Match named.}
        default: *error
  /console/{file}:
    get:
      summary: Get one of the console's files
      security: []
      parameters: [{name: file, in: path, required: true, schema: {type: string}}]
      responses: *file
  /api/events:
    get:
      summary: Follow one conversation, and the turns and approvals of all
      parameters:
        - {name: conversation, in: query, schema: {type: string}}
        - {name: after, in: query, description: Replay the messages with a higher ID., schema: {type: integer, format: int64}}
        - *parsed
      responses:
        "200":
          description: >-
            A conversation's events, and `turn`, without its result, and `approval` for the others.
            An empty `revoked` is the last event if the token is revoked.
          content: {text/event-stream: {}}
        default: *error
  /api/poll:
    get:
      summary: Get the events of /api/events in whole responses
      description: It answers when there is an event, or after 15 seconds.
      parameters:
        - {name: conversation, in: query, schema: {type: string}}
        - {name: after, in: query, description: The last message that the client has., schema: {type: integer, format: int64}}
        - {name: cursor, in: query, description: "That of the last response. It works once, for 30 seconds. Without it, the events start with ready.", schema: {type: string}}
        - {name: wait, in: query, schema: {type: boolean, default: true}}
        - *parsed
      responses:
        "200":
          description: What has happened since.
          content:
            application/json:
              schema:
                type: object
                required: [events, cursor]
                properties:
                  events: {type: array, items: {type: object, required: [name, data], properties: {name: {type: string}, data: {type: object}}}}
                  cursor: {type: string}
        default: *error
  /api/push:
    get:
      summary: Get the key with which this client subscribes to Web Push
      responses:
        "200":
          description: An applicationServerKey.
          content: {application/json: {schema: {type: object, required: [key], properties: {key: {type: string}}}}}
        default: *error
    post:
      summary: Have this client woken when a question is open
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [endpoint], properties: {endpoint: {type: string}}}}}
      responses: *done
    delete:
      summary: End this client's subscription
      responses: *removed
  /api/markdown:
    post:
      summary: Parse Markdown
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, properties: {text: {type: string}}}}}
      responses:
        "200":
          description: Its blocks.
          content: {application/json: {schema: {$ref: "#/components/schemas/Document"}}}
        default: *error
  /api/conversations/{name}/messages/{id}/images/{index}:
    get:
      summary: Get one of a message's images
      parameters:
        - *name
        - &id {name: id, in: path, required: true, schema: {type: integer, format: int64}}
        - {name: index, in: path, required: true, description: The first is 0., schema: {type: integer}}
      responses:
        "200": {description: The image., content: {image/*: {}}}
        default: *error
  /api/search:
    get:
      summary: Search the messages of every conversation
      parameters:
        - &search {name: search, in: query, schema: {type: string}}
        - *limit
      responses:
        "200":
          description: Excerpts, the best first.
          content:
            application/json:
              schema:
                type: object
                required: [passages]
                properties: {passages: {type: array, items: {$ref: "#/components/schemas/Passage"}}}
        default: *error
  /api/audit:
    get:
      summary: List audit records, newest first
      parameters:
        - *search
        - {name: turn, in: query, schema: {type: string}}
        - {name: conversation, in: query, schema: {type: string}}
        - {name: tool, in: query, schema: {type: string}}
        - {name: from, in: query, description: The start of the sender., schema: {type: string}}
        - {name: outcome, in: query, schema: &outcome {type: string, enum: [allowed, approved, refused, noted]}}
        - {name: since, in: query, schema: &time {type: string, format: date-time}}
        - {name: before, in: query, description: Only records with a lower ID., schema: {type: integer, format: int64}}
        - *limit
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [records]
                properties: {records: {type: array, items: {$ref: "#/components/schemas/Record"}}}
        default: *error
  /api/changes:
    get:
      summary: List the turns that changed the workspace, newest first
      responses:
        "200":
          description: All that are kept, which is at most 1,000.
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties: {changes: {type: array, items: {$ref: "#/components/schemas/Change"}}}
        default: *error
  /api/changes/{turn}:
    get:
      summary: Get what a turn changed
      parameters:
        - &change {name: turn, in: path, required: true, schema: {type: string}}
        - {name: skip, in: query, schema: {type: integer, minimum: 0}}
        - *limit
      responses:
        "200":
          description: One page, which ends early once it holds 1 MiB.
          content: {application/json: {schema: {$ref: "#/components/schemas/Diff"}}}
        default: *error
  /api/changes/{turn}/undo:
    post:
      summary: Take a turn or an undo back
      description: >
        A later edit is a 409 with the code changed_since, and a turn that is changing files one with workspace_busy.
        If a mail or calendar server fails, it is a 502 with not_all_undone, and a repeat takes back what is left.
      parameters: [*change]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties: {on_conflict: {type: string, enum: ["", keep, overwrite], description: What to do with later edits.}}
      responses:
        "200":
          description: What was done.
          content: {application/json: {schema: {$ref: "#/components/schemas/UndoReport"}}}
        default: *error
  /api/file:
    get:
      summary: Download a file of the workspace, of at most 50 MiB
      description: A path that the file tools may not read, or a file that holds a credential, is a 403.
      parameters: [{name: path, in: query, required: true, schema: {type: string}}]
      responses:
        "200": {description: Its bytes., content: {application/octet-stream: {}}}
        default: *error
  /api/held:
    get:
      summary: List the hooks and instructions that are held, newest first
      parameters: [{name: skip, in: query, schema: {type: integer, minimum: 0}}, *limit]
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {type: object, required: [held], properties: {held: {type: array, items: {$ref: "#/components/schemas/Held"}}}}
        default: *error
  /api/held/{id}:
    delete:
      summary: Discard what is held
      parameters: [*id]
      responses: *removed
  /api/held/{id}/restore:
    post:
      summary: Let what is held take effect
      description: Without force, a later edit of the file is a 409 with the code changed_since.
      parameters: [*id, {name: force, in: query, schema: {type: boolean}}]
      responses: *done
  /api/jobs:
    get:
      summary: List the running background jobs, oldest first
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema: {type: object, required: [jobs], properties: {jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}}}
        default: *error
  /api/jobs/{id}:
    delete:
      summary: Stop a job, and answer when it has ended
      parameters: [*id]
      responses: *removed
  /api/status:
    get:
      summary: Get the settings in force and what has been used
      responses:
        "200":
          description: What `baihu status` shows.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: *error
  /api/spending:
    get:
      summary: List the spending of each day up to today
      parameters:
        - {name: days, in: query, schema: {type: integer, minimum: 0, maximum: 366, default: 30}}
      responses:
        "200":
          description: The days by the gateway's clock, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [days]
                properties: {days: {type: array, items: {$ref: "#/components/schemas/Day"}}}
        default: *error
  /api/notes:
    get:
      summary: List memory's notes, newest first, or search them by keyword
      parameters:
        - *search
        - {name: state, in: query, description: Of a list. A search finds only current notes., schema: {type: string, enum: [current, forgotten]}}
        - {name: before, in: query, description: Only notes with a lower version. A search has one page., schema: {type: integer, format: int64}}
        - *limit
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [notes]
                properties: {notes: {type: array, items: {$ref: "#/components/schemas/Note"}}}
        default: *error
  /api/notes/{id}:
    delete:
      summary: Erase a note with all its versions
      parameters: [*id]
      responses: *removed
  /api/notes/{id}/restore:
    post:
      summary: Bring back a note that the model forgot
      parameters: [*id]
      responses: *done
  /api/schedules:
    get:
      summary: List the schedules, the next to run first
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [schedules]
                properties: {schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}}
        default: *error
  /api/results:
    get:
      summary: List the results that went to no chat, newest first
      responses:
        "200":
          description: The last run with something to say, of each of up to 50 schedules. One that has ended or been removed counts too.
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties: {results: {type: array, items: {$ref: "#/components/schemas/Run"}}}
        default: *error
  /api/schedules/{id}:
    delete:
      summary: Remove a schedule
      parameters: [*id]
      responses: *removed
  /api/schedules/{id}/{verb}:
    post:
      summary: Change a schedule
      description: A new text that needs approval opens a question, and the response waits for its answer.
      parameters: [*id, {name: verb, in: path, required: true, schema: {type: string, enum: [edit, pause, resume, snooze, run]}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: An edit changes what is given, with one of at, every, cron and on_mail for the time. A snooze takes at.
              properties:
                text: {type: string}
                at: {type: string}
                every: {type: string}
                cron: {type: string}
                on_mail: {type: string}
                tz: {type: string}
                on_change: {type: boolean}
      responses: *done
  /api/grants:
    get:
      summary: List the standing approvals
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [grants]
                properties: {grants: {type: array, items: {$ref: "#/components/schemas/Grant"}}}
        default: *error
  /api/grants/{id}:
    delete:
      summary: Revoke a standing approval
      parameters: [*id]
      responses: *removed
  /api/clients:
    get:
      summary: List the paired clients
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [clients]
                properties: {clients: {type: array, items: {$ref: "#/components/schemas/Client"}}}
        default: *error
  /api/clients/{id}:
    delete:
      summary: Revoke a client's token
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses: *removed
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
        blocks: {type: array, description: A reply's Markdown., items: {$ref: "#/components/schemas/Node"}}
        attached: {type: string, description: What the owner did not type. It is then left out of text.}
        ending: {$ref: "#/components/schemas/Ending"}
        keys: {type: array, description: The Idempotency-Key values with which this client sent it., items: {type: string}}
    Ending:
      type: object
      description: What baihu had to say of the turn that ended with a message.
      additionalProperties: false
      required: [message]
      properties:
        message: {type: integer, format: int64}
        notices: {type: string, description: One on each line.}
        failure: {type: string, description: 'Its cause and a hint, or "stopped".'}
    Held:
      type: object
      additionalProperties: false
      required: [id, path, time, conversation, instruction, link, diff]
      properties:
        id: {type: integer}
        path: {type: string}
        time: *time
        conversation: {type: string}
        instruction: {type: boolean, description: "It is in place, and is not obeyed."}
        link: {type: boolean, description: It is a symlink.}
        diff: {type: string, description: What restoring it would change.}
    Job:
      type: object
      required: [id, command, conversation, from, workspace, started]
      properties:
        id: {type: integer}
        kind: {type: string, enum: [command, helper, schedule]}
        chat: {type: object, description: Where it reports to.}
        command: {type: string}
        conversation: {type: string}
        from: {type: string}
        workspace: {type: string}
        started: *time
        output: {type: string, description: "The last 4 KiB, if this gateway runs the job."}
    Turn:
      type: object
      additionalProperties: false
      required: [id, conversation, state]
      properties:
        id: {type: integer, format: int64}
        conversation: {type: string}
        state: {type: string, enum: [waiting, running, done]}
        message: {type: integer, format: int64, description: The ID under which the conversation has taken its message. Events have it once the turn is done.}
        result:
          type: object
          additionalProperties: false
          required: [response, model, usage]
          properties:
            response: {type: string, description: Only a part of an answer if there is a failure.}
            model: {type: string}
            usage: {type: object, additionalProperties: false, properties: *spending}
            notices: *notices
            refused: {type: array, items: {type: string}, description: Why actions of a schedule's run were refused.}
            repeatable: {type: boolean, description: "A schedule's run failed for want of a model, and had changed nothing."}
            joined: {type: integer, format: int64, description: "The turn that the message was added to, which has the answer."}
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
        kind: {type: string, enum: [text, call, output, result, notice]}
        text: {type: string}
        call_id: {type: string}
        tool: {type: string}
        diff: {type: string}
        failed: {type: boolean}
    Approval:
      type: object
      additionalProperties: false
      required: [id, conversation, person, items, expires]
      properties:
        id: {type: string}
        person: {type: string, description: Whose message the turn answers.}
        conversation: {type: string, description: "For a helper's question, the one that it works for."}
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
        schedule: {type: string, description: The ID of the schedule that asks. The answer "always" is then for it alone.}
        summary: {type: string, description: "One sentence of what would happen, and for whom."}
        once: {type: string, description: The label for the answer "once".}
        for_conversation: {type: string, description: What the answer "conversation" would allow until the conversation ends. Without it that is not offered.}
        always: {type: string, description: What the answer "always" would allow. Without it that is not offered.}
        expires: {type: string, format: date-time}
        bash: {type: string, description: "Likewise for the answer \"bash\"."}
        outcome: {type: string, enum: [once, conversation, always, bash, "no", expired]}
    Answer:
      type: object
      additionalProperties: false
      required: [answer]
      properties: {answer: {type: string, enum: [once, conversation, always, bash, "no"]}}
    Node:
      type: object
      additionalProperties: false
      properties:
        kind: {type: string, description: The name of an HTML element. Text has none.}
        text: {type: string}
        detail: {type: string, description: "A link's address, a list's first number, a task's state, a cell's alignment or the language of code."}
        children: {type: array, items: {$ref: "#/components/schemas/Node"}}
    Document:
      type: object
      additionalProperties: false
      required: [blocks, settled_blocks, settled_lines]
      properties:
        blocks: {type: array, items: {$ref: "#/components/schemas/Node"}}
        settled_blocks: {type: integer, description: How many blocks no appended text can change.}
        settled_lines: {type: integer, description: How many lines those take up.}
    Passage:
      type: object
      additionalProperties: false
      required: [id, conversation, time, role, text]
      properties:
        id: {type: integer, description: The message's.}
        conversation: {type: string}
        time: *time
        role: {type: string}
        text: {type: string}
    Record:
      type: object
      additionalProperties: false
      required: [id, time, turn, conversation, from, tool, target, outcome, rule, reason, tokens, micro_usd]
      properties:
        id: {type: integer}
        time: *time
        turn: {type: string}
        conversation: {type: string}
        from: {type: string}
        tool: {type: string}
        target: {type: string}
        outcome: *outcome
        rule: {type: string}
        reason: {type: string}
        name: {type: string, description: "The person who asked, and their client."}
        allowed_by: {type: string, description: The list entries and grants that the action rested on.}
        approver: {type: string, description: Who answered its question.}
        tokens: {type: integer}
        micro_usd: {type: integer}
    Change:
      type: object
      additionalProperties: false
      required: [turn, time, conversation, from, files, undone]
      properties:
        turn: {type: string}
        time: *time
        conversation: {type: string}
        from: {type: string}
        files: {type: integer, description: How many paths differ.}
        outside: {type: integer, description: How many changes it made to mail and calendars.}
        undoes: {type: string, description: The turn that this one took back.}
        undone: {type: boolean}
        passed: {type: boolean, description: An undo has left some or all of it in place.}
        request: {type: string, description: The start of what was asked for.}
    Diff:
      type: object
      additionalProperties: false
      required: [change, total, diffs]
      properties:
        change: {$ref: "#/components/schemas/Change"}
        total: {type: integer, description: How many entries all pages have.}
        diffs: {type: array, items: {$ref: "#/components/schemas/FileDiff"}}
    FileDiff:
      type: object
      additionalProperties: false
      required: [path, summary]
      properties:
        path: {type: string}
        summary: {type: string}
        patch: {type: string, description: "A unified diff, for text."}
    UndoReport:
      type: object
      additionalProperties: false
      required: [undone, restored]
      properties:
        undone: {$ref: "#/components/schemas/Change"}
        restored: {type: integer}
        paths: {type: array, items: {type: string}, description: "What was restored, with a repository as one path."}
        lost: {type: array, items: {type: string}, description: Paths that are gone and have no copy.}
        outside: {type: array, items: {type: string}, description: Changes to mail and calendars that were taken back.}
        overtaken: {type: array, items: {type: string}, description: Those that were left since they have changed again.}
        spared: {type: array, items: {type: string}, description: Additions that stay since they may be a last copy.}
        kept: {type: array, items: {type: string}, description: Paths with later edits.}
        uncovered: {type: array, items: {type: string}, description: Paths that the checkpoint left out.}
    Status:
      type: object
      additionalProperties: false
      required: [config, workspace, provider, model, level, sandbox, actions_last_hour, max_actions_per_hour, today, max_cost_per_day_cents, max_tokens_per_day, daemon_running, parts]
      properties:
        config: {type: string}
        workspace: {type: string}
        provider: {type: string}
        model: {type: string}
        level: {type: string}
        sandbox: {type: string}
        unconfined: {type: string, description: Why every command needs approval.}
        actions_last_hour: {type: integer}
        max_actions_per_hour: {type: integer}
        today: {type: object, additionalProperties: false, properties: *spending}
        max_cost_per_day_cents: {type: integer}
        max_tokens_per_day: {type: integer}
        daemon_running: {type: boolean}
        parts: {type: array, items: {$ref: "#/components/schemas/Part"}}
    Part:
      type: object
      additionalProperties: false
      required: [name, healthy, detail, since]
      properties:
        name: {type: string}
        healthy: {type: boolean}
        detail: {type: string}
        since: *time
    Day:
      type: object
      additionalProperties: false
      required: [day]
      properties:
        day: {type: string, format: date}
        <<: *spending
    Note:
      type: object
      additionalProperties: false
      required: [id, version, text, time, author, state]
      properties:
        id: {type: integer}
        version: {type: integer}
        key: {type: string}
        text: {type: string}
        time: *time
        author: {type: string}
        from: {type: string}
        conversation: {type: string}
        state: {type: string}
        person: {type: string, description: "The account of the person whose note it is, unless that is the owner."}
    Schedule:
      type: object
      additionalProperties: false
      required: [id, kind, text, when, zone, author, next]
      properties:
        id: {type: integer}
        kind: {type: string, enum: [reminder, command, task, research]}
        text: {type: string}
        when: {type: string, description: "How often it runs, in words."}
        cron: {type: string}
        every_seconds: {type: integer}
        zone: {type: string}
        on_change: {type: boolean}
        on_mail: {type: string, description: The search that starts it when mail arrives. Its next run is far off while it waits.}
        to: &address {type: object, properties: {channel: {type: string}, chat: {type: string}}}
        author: {type: string}
        from: {type: string, description: Who made it.}
        workspace: {type: string}
        approved: {type: string}
        addresses: {type: array, items: {type: string}, description: The links and recipients that its maker typed for it.}
        granted: {type: array, items: {type: object, properties: {kind: {type: string}, subject: {type: string}}}, description: What is approved for it alone.}
        paused: {type: boolean}
        running: {type: boolean}
        failures: {type: integer, description: How many runs in a row have failed.}
        next: *time
        last_run: {$ref: "#/components/schemas/Run"}
    Run:
      type: object
      additionalProperties: false
      required: [id, job, kind, due, started, outcome, output]
      properties:
        id: {type: integer}
        job: {type: integer}
        kind: {type: string}
        to: *address
        due: *time
        started: *time
        outcome: {type: string}
        output: {type: string}
        delivery: {type: string}
        delivery_error: {type: string}
    Grant:
      type: object
      additionalProperties: false
      required: [id, workspace, kind, subject, allows, time]
      properties:
        id: {type: integer}
        workspace: {type: string}
        kind: {type: string}
        subject: {type: string}
        allows: {type: string, description: The grant in words.}
        time: *time
    Client:
      type: object
      additionalProperties: false
      required: [id, name, current]
      properties:
        id: {type: string}
        name: {type: string}
        paired: *time
        current: {type: boolean, description: It is the one that asks.}
