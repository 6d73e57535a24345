import com.alibaba.fastjson2.JSONFactory;
import com.alibaba.fastjson2.JSONReader;
import com.alibaba.fastjson2.util.Fnv;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;

/** Parses an event where it lies in the fetch buffer, with no tree and no strings for its names. */
final class ChangeDeserializer implements Deserializer<Change> {
    private static final long ID = Fnv.hashCode64("id");
    private static final long AMOUNT = Fnv.hashCode64("amount");
    private static final long SEQUENCE = Fnv.hashCode64("sequence");

    private final JSONReader.Context context = JSONFactory.createReadContext();
    private final boolean hasNumericKey;
    private final boolean hasOptionalFields;
    private final long[] numberNames;
    private final long[] textNames;

    ChangeDeserializer(Layout layout) {
        hasNumericKey = layout.hasNumericKey();
        hasOptionalFields = layout.areOptional();
        numberNames = hashes(layout.numbers());
        textNames = hashes(layout.texts());
    }

    @Override
    public Change deserialize(String topic, byte[] data) {
        return deserialize(topic, null, ByteBuffer.wrap(data));
    }

    @Override
    public Change deserialize(String topic, Headers headers, ByteBuffer data) {
        var change = new Change();
        if (numberNames.length + textNames.length > 0) {
            change.numbers = new long[numberNames.length];
            change.texts = new String[textNames.length];
        }
        if (hasOptionalFields) {
            change.isPartial = true;
            Arrays.fill(change.numbers, Change.ABSENT);
        }
        int start = data.arrayOffset() + data.position();
        try (var json = JSONReader.of(data.array(), start, data.remaining(), context)) {
            json.nextIfObjectStart();
            while (!json.nextIfObjectEnd()) {
                readField(json, change);
            }
        }
        return change;
    }

    private void readField(JSONReader json, Change change) {
        long name = json.readFieldNameHashCode();
        int index;
        if (name == ID) {
            change.key = hasNumericKey ? json.readInt64() : json.readString();
        } else if (name == AMOUNT) {
            change.amount = json.readInt64Value();
        } else if (name == SEQUENCE) {
            change.sequence = json.readInt64Value();
        } else if ((index = indexOf(name, numberNames)) >= 0) {
            change.numbers[index] = json.readInt64Value();
        } else if ((index = indexOf(name, textNames)) >= 0) {
            change.texts[index] = json.readString();
        } else {
            json.skipValue();
        }
    }

    private static int indexOf(long name, long[] names) {
        int index = names.length - 1;
        while (index >= 0 && names[index] != name) {
            index--;
        }
        return index;
    }

    private static long[] hashes(List<String> names) {
        return names.stream().mapToLong(Fnv::hashCode64).toArray();
    }
}
