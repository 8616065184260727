package shop;

import java.util.List;
import org.springframework.data.jpa.repository.*;

interface Books extends JpaRepository<Book, Long> {
    @EntityGraph(attributePaths = {"author", "author.country"})
    List<Book> findAllBy();
}
