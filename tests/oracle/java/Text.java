import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serializer;

import java.nio.charset.StandardCharsets;

/** Bytes as a string with one character for each, and as a word of a scenario. */
public final class Text implements Serde<String> {
    static final Text SERDE = new Text();

    @Override
    public Serializer<String> serializer() {
        return (topic, text) -> bytes(text);
    }

    @Override
    public Deserializer<String> deserializer() {
        return (topic, bytes) -> of(bytes);
    }

    static byte[] bytes(String text) {
        return text == null ? null : text.getBytes(StandardCharsets.ISO_8859_1);
    }

    static String of(byte[] bytes) {
        return bytes == null ? null : new String(bytes, StandardCharsets.ISO_8859_1);
    }

    static String escape(String text) {
        if (text == null) return "~";
        if (text.isEmpty()) return "%";
        StringBuilder word = new StringBuilder();
        for (char c : text.toCharArray()) {
            if (c > ' ' && c < '~' && c != '%') word.append(c);
            else
                word.append('%')
                        .append(Character.forDigit(c / 16, 16))
                        .append(Character.forDigit(c % 16, 16));
        }
        return word.toString();
    }

    static String unescape(String word) {
        if (word.equals("~")) return null;
        if (word.equals("%")) return "";
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < word.length(); i++) {
            if (word.charAt(i) != '%') {
                text.append(word.charAt(i));
                continue;
            }
            text.append((char) Integer.parseInt(word, i + 1, i + 3, 16));
            i += 2;
        }
        return text.toString();
    }
}
