package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.get;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.status;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.autoconfigure.web.servlet.AutoConfigureMockMvc;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.web.client.TestRestTemplate;
import org.springframework.test.web.servlet.MockMvc;

@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT)
@AutoConfigureMockMvc
class ShopTest {
    @Autowired MockMvc mock;
    @Autowired TestRestTemplate client;

    @Test
    void withMockMvc() throws Exception {
        for (String path : List.of("/books", "/mended", "/page", "/batched", "/report")) {
            mock.perform(get(path)).andExpect(status().isOk());
        }
    }

    @Test
    void onARealPort() {
        assertEquals(8, client.getForObject("/authors", int.class));
        assertEquals(8, client.getForObject("/awards", int.class));
        assertEquals(500, client.getForEntity("/price/free", String.class).getStatusCode().value());
    }
}
