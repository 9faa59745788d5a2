//go:build servers && linux

package contracts

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// chatTemplate is ChatML with tool calls as Qwen writes them, which llama.cpp knows how to parse.
const chatTemplate = `{% if tools %}<|im_start|>system
<tools>{% for tool in tools %}{{ tool | tojson }}{% endfor %}</tools><|im_end|>
{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}
{% if m.content %}{{ m.content }}{% endif %}{% if m.tool_calls %}{% for call in m.tool_calls %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}{% endif %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`

// parrot returns a GGUF model that answers every prompt with the same pieces, a token for each. Its
// one layer adds nothing, so each token alone decides the next.
func parrot(pieces ...string) []byte {
	const width, normal, unknown, control, byteToken, endOfText = 32, 1, 2, 3, 6, 2
	tokens, kinds := []string{"<unk>", "<s>", "</s>"}, []int32{unknown, control, control}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, byteToken)
	}
	first := len(tokens)
	for _, piece := range pieces {
		tokens, kinds = append(tokens, piece), append(kinds, normal)
	}
	embedding, output := make([]float32, len(tokens)*width), make([]float32, len(tokens)*width)
	for token := range tokens {
		embedding[token*width+max(token-first+1, 0)] = 1
	}
	for i := range pieces {
		output[(first+i)*width+i] = 20
	}
	output[endOfText*width+len(pieces)] = 20

	var g gguf
	g.key("general.architecture", "llama")
	g.key("llama.context_length", uint32(32768))
	g.key("llama.embedding_length", uint32(width))
	g.key("llama.feed_forward_length", uint32(width))
	g.key("llama.block_count", uint32(1))
	g.key("llama.attention.head_count", uint32(1))
	g.key("llama.attention.head_count_kv", uint32(1))
	g.key("llama.attention.layer_norm_rms_epsilon", float32(1e-5))
	g.key("tokenizer.ggml.model", "llama")
	g.key("tokenizer.ggml.tokens", tokens)
	g.key("tokenizer.ggml.token_type", kinds)
	g.key("tokenizer.ggml.eos_token_id", uint32(endOfText))
	g.key("tokenizer.chat_template", chatTemplate)
	g.tensor("token_embd", embedding, width, uint64(len(tokens)))
	g.tensor("output", output, width, uint64(len(tokens)))
	ones := make([]float32, width)
	for i := range ones {
		ones[i] = 1
	}
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		g.tensor(name, ones, width)
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		g.tensor("blk.0."+name, make([]float32, width*width), width, width)
	}
	return g.bytes()
}

// gguf writes version 3 of the format, with tensors of 32-bit floats that each fill whole 32-byte blocks.
type gguf struct {
	keys, tensors, data   bytes.Buffer
	keyCount, tensorCount uint64
}

func put(to *bytes.Buffer, values ...any) {
	for _, value := range values {
		if text, ok := value.(string); ok {
			put(to, uint64(len(text)), []byte(text))
		} else if err := binary.Write(to, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
}

func (g *gguf) key(name string, value any) {
	const unsigned, signed, float, text, array uint32 = 4, 5, 6, 8, 9
	g.keyCount++
	switch value := value.(type) {
	case uint32:
		put(&g.keys, name, unsigned, value)
	case float32:
		put(&g.keys, name, float, value)
	case string:
		put(&g.keys, name, text, value)
	case []int32:
		put(&g.keys, name, array, signed, uint64(len(value)), value)
	case []string:
		put(&g.keys, name, array, text, uint64(len(value)))
		for _, item := range value {
			put(&g.keys, item)
		}
	}
}

func (g *gguf) tensor(name string, values []float32, shape ...uint64) {
	g.tensorCount++
	put(&g.tensors, name+".weight", uint32(len(shape)), shape, uint32(0), uint64(g.data.Len()))
	put(&g.data, values)
}

func (g *gguf) bytes() []byte {
	var file bytes.Buffer
	put(&file, []byte("GGUF"), uint32(3), g.tensorCount, g.keyCount, g.keys.Bytes(), g.tensors.Bytes())
	put(&file, make([]byte, -file.Len()&31), g.data.Bytes())
	return file.Bytes()
}
